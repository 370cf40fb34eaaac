package timeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/bundle"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/verify"
)

// A View says which rows to make. Every view also has the rows for losses.
type View int

// The views.
const (
	Timeline View = iota
	Sessions
	Actions
)

// A Query says what to read.
type Query struct {
	View   View
	Filter Filter
	// BodyBytes is how much of each response to keep.
	BodyBytes int
}

// A Log is a verified journal, ready to be read.
type Log struct {
	// Verdict is the latest one.
	Verdict *evidence.Verdict
	// SessionID is the one session that the filter names or the bundle holds, if any.
	SessionID string
	// Unopened is set when a loop over the rows ends.
	Unopened Unopened

	request   evidence.Request
	query     Query
	selection *selection
	marker    marker
}

// Unopened counts the events that are encrypted to other recipients, and those
// that nobody can read. No filter applies to them, apart from the session.
type Unopened struct{ NotForIdentity, Unreadable int }

// Open verifies the journal. If it fails after it has a verdict, it returns
// the log too, which then serves only for that verdict.
func Open(ctx context.Context, request evidence.Request, query Query) (*Log, error) {
	l := &Log{request: request, query: query}
	wanted := query.Filter.Session
	err := l.check(ctx, request, newSelector(wanted, false), 0)
	if _, exact := l.selection.selector.ids[wanted]; err == nil && exact && len(l.selection.selector.ids) > 1 {
		err = l.check(ctx, request, newSelector(wanted, true), 0)
	}
	if err != nil {
		return nil, err
	}
	l.marker = newMarker(l.Verdict)
	if wanted != "" {
		l.SessionID, err = only("session", wanted, slices.Sorted(maps.Keys(l.selection.selector.ids)))
	} else if request.Source.Bundle {
		l.SessionID = l.selection.selector.latest
		l.query.Filter.Session = l.SessionID
	}
	return l, err
}

func (l *Log) check(ctx context.Context, request evidence.Request, start *selector, after uint64) error {
	l.selection = newSelection(start, after)
	request.Visit = l.selection.visit
	verdict, err := evidence.Check(ctx, request)
	if err == nil {
		l.Verdict, l.marker.result = verdict, verdict.Result
	}
	return err
}

// A MatchError means that an id or a sequence matches nothing, or several things.
type MatchError string

func (e MatchError) Error() string { return string(e) }

// only returns the one id that a prefix matched.
func only(what, prefix string, ids []string) (string, error) {
	const examples = 4
	switch {
	case len(ids) == 0:
		list := map[string]string{"session": "sessions", "operation": "actions"}[what]
		return "", hint.With(MatchError(fmt.Sprintf("no %s's id begins with %q", what, prefix)), "'sp audit %s' lists them", list)
	case len(ids) == 1:
		return ids[0], nil
	}
	return "", hint.With(MatchError(fmt.Sprintf("%q begins the ids of %d %ss", prefix, len(ids), what)),
		"type more of it, as in %s", strings.Join(ids[:min(len(ids), examples)], ", "))
}

// Rows yields the rows in the order of their first records, as it decrypts them.
// An error comes last and without a row. Each loop over them gives the same rows.
//
// A row that waits for its end while thousands of others pass comes when it
// ends instead, so that memory stays bounded.
func (l *Log) Rows(ctx context.Context, identities []age.Identity) iter.Seq2[*Row, error] {
	return l.rows(func(a *assembler) error {
		decoder, err := newDecoder(ctx, l.request.Source, identities)
		if err != nil {
			return err
		}
		if err := l.feed(ctx, decoder, a, math.MaxUint64); err != nil {
			return err
		}
		return a.finish()
	})
}

var errStopped = errors.New("no more rows are wanted")

// rows yields what an assembler makes of the records that read gives it.
func (l *Log) rows(read func(*assembler) error) iter.Seq2[*Row, error] {
	return func(yield func(*Row, error) bool) {
		a := newAssembler(l.query, func(r *Row) error {
			if !yield(r, nil) {
				return errStopped
			}
			return nil
		})
		err := read(a)
		l.Unopened = a.unopened
		if err != nil && !errors.Is(err, errStopped) {
			yield(nil, err)
		}
	}
}

// newDecoder offers a bundle's own key too.
func newDecoder(ctx context.Context, source evidence.Source, identities []age.Identity) (*event.Decoder, error) {
	decoder := event.NewDecoder(identities...)
	if !source.Bundle {
		return decoder, nil
	}
	key, err := bundle.ReadKey(ctx, source.Path)
	decoder.AddRewrapped(key)
	return decoder, err
}

// feed gives the assembler the latest selection, up to a sequence.
func (l *Log) feed(ctx context.Context, decoder *event.Decoder, a *assembler, through uint64) error {
	a.marker, a.notices = l.marker, l.notices(through)
	if err := decode(ctx, decoder, through, l.replay, a.record); err != nil {
		return err
	}
	return a.catchUp(math.MaxUint64)
}

var errReplayed = errors.New("the whole selection has been read")

// replay yields the batches of the selection. One that was not held is read again,
// and yielded only if it has the very bytes that were verified.
func (l *Log) replay(ctx context.Context, yield func(batch []byte) error) error {
	s := l.selection
	if err := l.reread(ctx, yield); err != nil {
		return err
	}
	for _, batch := range s.held {
		if err := yield(batch); err != nil {
			return err
		}
	}
	return yield(s.batcher.batch)
}

func (l *Log) reread(ctx context.Context, yield func(batch []byte) error) error {
	due := l.selection.fingerprints
	if len(due) == 0 {
		return nil
	}
	changed := hint.With(errors.New("the journal changed between verifying it and reading it"),
		"the rows so far are as they were verified; run 'sp audit verify', and read a copy that nothing else can write")
	again := batcher{take: func(batch []byte) error {
		if sha256.Sum256(batch) != due[0] {
			return changed
		}
		if err := yield(batch); err != nil {
			return err
		}
		if due = due[1:]; len(due) == 0 {
			return errReplayed
		}
		return nil
	}}
	selector := l.selection.start.clone()
	request := offline(l.request)
	request.Visit = func(e *verify.Entry) error {
		if e.Record.Sequence() <= l.selection.after || !selector.wants(e.Record) {
			return nil
		}
		return again.add(e.Record)
	}
	switch _, err := evidence.Check(ctx, request); {
	case len(due) == 0:
		return nil
	case err != nil:
		return fmt.Errorf("reading the journal again: %w", err)
	}
	return changed
}

// offline returns a request to check the same journal again, without the stores.
func offline(r evidence.Request) evidence.Request {
	return evidence.Request{Source: r.Source, Trust: r.Trust, Offline: true}
}
