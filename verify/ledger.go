package verify

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spoor-audit/spoor/chain"
)

// A ledger grows the Merkle tree, and compares it with every checkpoint.
type ledger struct {
	tree chain.Frontier
	// base is the first sequence that was added to the tree record by record.
	// It is 0 while a lost digest leaves the tree unknown.
	base uint64

	ahead      []Checkpoint // by size
	uncompared int
	matched    uint64 // the largest matching size before any fork
	vouched    []Range
	fork       *Finding
	oldest     int64 // the earliest time after matched
}

func allCheckpoints(opts Options) []Checkpoint {
	all := slices.Clone(opts.Checkpoints)
	if opts.From != nil {
		all = append(all, *opts.From)
	}
	return all
}

func newLedger(opts Options, first uint64) *ledger {
	l := &ledger{oldest: math.MaxInt64}
	l.ahead = slices.DeleteFunc(allCheckpoints(opts), func(c Checkpoint) bool { return first > 1 && c.Size < first })
	slices.SortStableFunc(l.ahead, func(a, b Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	if first == 1 {
		l.base = 1
		l.reach(0)
	}
	return l
}

func (l *ledger) sizes() []uint64 {
	sizes := make([]uint64, len(l.ahead))
	for i, c := range l.ahead {
		sizes[i] = c.Size
	}
	return sizes
}

func (l *ledger) known() bool { return l.base != 0 }

// reach compares the checkpoints up to size, which the tree has if it is known.
func (l *ledger) reach(size uint64) {
	agrees := false
	for ; len(l.ahead) > 0 && l.ahead[0].Size <= size; l.ahead = l.ahead[1:] {
		switch c := l.ahead[0]; {
		case !l.known() || c.Size != size:
			l.uncompared++
		case c.Root == l.tree.Root():
			agrees = true
		case l.fork == nil:
			l.fork = &Finding{
				Cause: Forked, Sequence: l.matched + 1, Through: size, File: c.Name,
				Detail: fmt.Sprintf("the checkpoint of size %d has another root than the journal", size),
			}
		}
	}
	// Whoever forked the log may hold the checkpoint key, so a later match
	// proves nothing.
	if agrees && l.fork == nil {
		l.matched, l.oldest = size, math.MaxInt64
		l.vouched = extend(l.vouched, Range{l.base, size}, false)
	}
}

// finish reports on the checkpoints, given the size that the journal claims.
func (l *ledger) finish(result *Result, size uint64) {
	l.base = 0
	l.reach(size)
	if l.fork != nil {
		result.Add(*l.fork)
	}
	if len(l.ahead) > 0 {
		largest := l.ahead[len(l.ahead)-1]
		result.Add(Finding{
			Cause: RolledBack, Sequence: size + 1, Through: largest.Size, File: largest.Name,
			Detail: fmt.Sprintf("a checkpoint covers %d records, and the journal has %d", largest.Size, size),
		})
	}
	if l.uncompared > 0 {
		result.note("%d of the checkpoints could not be compared, because digests before them are lost", l.uncompared)
	}
	result.Covered = l.matched
	if l.oldest != math.MaxInt64 {
		result.OldestUncovered = time.Unix(0, l.oldest).UTC()
	}
}
