package timeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/bundle"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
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

	request evidence.Request
	query   Query
	survey  *survey
	marker  marker
}

// Open verifies the journal. If it fails after it has a verdict, it returns
// the log too, which then serves only for that verdict.
func Open(ctx context.Context, request evidence.Request, query Query) (*Log, error) {
	l := &Log{request: request, query: query}
	wanted := query.Filter.Session
	err := l.check(ctx, request, newSelector(wanted, false), 0)
	if _, exact := l.survey.selector.ids[wanted]; err == nil && exact && len(l.survey.selector.ids) > 1 {
		err = l.check(ctx, request, newSelector(wanted, true), 0)
	}
	if err != nil {
		return nil, err
	}
	l.marker = newMarker(l.Verdict)
	if wanted != "" {
		l.SessionID, err = only("session", wanted, slices.Sorted(maps.Keys(l.survey.selector.ids)))
	} else if request.Source.Bundle {
		l.SessionID = l.survey.selector.latest
		l.query.Filter.Session = l.SessionID
	}
	return l, err
}

func (l *Log) check(ctx context.Context, request evidence.Request, start *selector, after uint64) error {
	l.survey = newSurvey(start, after)
	request.Visit = l.survey.visit
	verdict, err := evidence.Check(ctx, request)
	if err == nil {
		l.Verdict, l.marker.result = verdict, verdict.Result
	}
	return err
}

// only returns the one id that a prefix matched.
func only(what, prefix string, ids []string) (string, error) {
	switch {
	case len(ids) == 0:
		list := map[string]string{"session": "sessions", "operation": "actions"}[what]
		return "", hint.With(exit.Usagef("no %s's id begins with %q", what, prefix), "'sp audit %s' lists them", list)
	case len(ids) == 1:
		return ids[0], nil
	}
	return "", hint.With(exit.Usagef("%q begins the ids of %d %ss", prefix, len(ids), what),
		"type more of it, as in %s", strings.Join(ids[:min(len(ids), listed)], ", "))
}

// Read passes the rows to emit, in the order of their first records. It can be
// called again, and then gives the same rows.
//
// A row that waits for its end while thousands of others pass comes when it
// ends instead, so that memory stays bounded.
func (l *Log) Read(ctx context.Context, identities []age.Identity, emit func(*Row) error) (*Summary, error) {
	decoder, err := newDecoder(ctx, l.request.Source, identities)
	if err != nil {
		return nil, err
	}
	a := newAssembler(l.query, emit)
	if err := l.feed(ctx, decoder, a, math.MaxUint64); err != nil {
		return nil, err
	}
	return a.finish()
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

// feed gives the assembler what the latest survey selected, up to a sequence.
func (l *Log) feed(ctx context.Context, decoder *event.Decoder, a *assembler, through uint64) error {
	a.begin(l.marker, l.notices(through))
	if err := decode(ctx, decoder, through, l.replay, a.record); err != nil {
		return err
	}
	return a.catchUp(math.MaxUint64)
}

var errReplayed = errors.New("all that the survey selected has been read")

// replay yields the batches of the survey. One that was not held is read again,
// and yielded only if it has the very bytes that were verified.
func (l *Log) replay(ctx context.Context, yield func(batch []byte) error) error {
	s := l.survey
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
	due := l.survey.fingerprints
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
	selector := l.survey.start.clone()
	request := offline(l.request)
	request.Visit = func(e *verify.Entry) error {
		if e.Record.Sequence() <= l.survey.after || !selector.wants(e.Record) {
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
