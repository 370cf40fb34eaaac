// Package verify checks a Spoor journal with no key, and says where it is
// damaged. It only reads, and treats every byte as hostile.
//
// A run has four parts:
//
//   - The survey (plan.go) reads the head, then the listing, then what lies
//     past the head, and decides where the journal ends.
//   - The walker (walk.go) puts the records of each pair of segments in sequence
//     order, and accounts for every byte that is not such a record.
//   - Workers (batch.go) check each record's digest and each seal's signature.
//     This is the hot loop. It finds that something is wrong, not what.
//   - The judge (judge.go) sees their results in order, and turns failures into
//     findings (diagnose.go) with the help of seals, head and checkpoints.
//
// "The journal lied" is a [Finding]. "I could not read it" is an error.
//
// A journal that is valid may still be an older copy of itself. Only a
// [Checkpoint] that was kept elsewhere rules that out.
package verify

import (
	"context"
	"errors"
	"io/fs"
	"runtime"
	"sync"
)

// maxWorkers is about as many as one walker can feed.
const maxWorkers = 16

// Journal verifies the journal folder fsys, whose files must implement
// io.ReaderAt. A writer may be at work in it.
//
// An error, such as [ErrNoJournal] or a *chain.VersionError, means no verdict.
// If there was damage too, a Result that is not valid comes with the error.
func Journal(ctx context.Context, fsys fs.FS, opts Options) (*Result, error) {
	result, err := run(ctx, fsys, opts)
	if opts.From != nil && result != nil && result.First != 1 && (!result.Valid() || result.Covered < opts.From.Size) {
		// The state that the run started from was not vouched for after all.
		opts.Checkpoints, opts.From = allCheckpoints(opts), nil
		result, err = run(ctx, fsys, opts)
	}
	if err != nil && (result == nil || result.Valid()) {
		return nil, err
	}
	return result, err
}

func run(ctx context.Context, fsys fs.FS, opts Options) (*Result, error) {
	plan, err := survey(fsys, opts.From)
	if errors.Is(err, ErrNoJournal) {
		result := &Result{}
		newLedger(opts, 1).finish(result, 0)
		if !result.Valid() {
			return result, nil
		}
	}
	if err != nil {
		return nil, err
	}

	judge := newJudge(plan, opts)
	walker := newWalker(fsys, plan, judge.cuts())
	if err := pipeline(ctx, walker, judge); err != nil {
		return nil, err
	}
	return judge.finish(walker.unread != nil), walker.unread
}

// pipeline hashes batches in parallel and judges them in order, so that the
// result does not depend on the number of cores.
func pipeline(ctx context.Context, walker *walker, judge *judge) error {
	workers := min(runtime.GOMAXPROCS(0), maxWorkers)
	inFlight := 2*workers + 2
	free, unhashed, ordered := make(chan *batch, inFlight), make(chan *batch, inFlight), make(chan *batch, inFlight)
	for range inFlight {
		free <- &batch{hashed: make(chan struct{}, 1)}
	}

	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	walker.batch = <-free
	walker.exchange = func(full *batch) *batch {
		unhashed <- full
		ordered <- full
		select {
		case empty := <-free:
			return empty
		case <-ctx.Done():
			return nil
		}
	}
	group.Go(func() {
		walker.walk()
		close(unhashed)
		close(ordered)
	})
	for range workers {
		group.Go(func() {
			for b := range unhashed {
				b.hash()
				b.hashed <- struct{}{}
			}
		})
	}
	for b := range ordered {
		<-b.hashed
		if err := errors.Join(ctx.Err(), judge.batch(b)); err != nil {
			return err
		}
		free <- b
	}
	return ctx.Err()
}
