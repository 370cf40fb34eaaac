package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/verify"
)

const recoverHint = "'sp audit verify' shows the state of the journal; 'sp recover --reason TEXT' sets it aside untouched and starts a successor"

// openJournal checks every record before it lets anything be appended, or the
// next seal would vouch for the damage.
func openJournal(ctx context.Context, h home.Home) (*chain.Writer, error) {
	result, err := verify.Journal(ctx, os.DirFS(h.Journal()), verify.Options{})
	switch {
	case result != nil && !result.Valid():
		first := result.Findings[0]
		return nil, hint.With(fmt.Errorf("refusing to append: %w at sequence %d (%s)", chain.ErrDamaged, first.Sequence, first.Cause), recoverHint)
	case errors.Is(err, verify.ErrNoJournal):
		return nil, hint.With(fmt.Errorf("the journal is gone from %s", h.Journal()), "put it back, or start a successor with 'sp recover --reason TEXT'")
	case err != nil:
		return nil, fmt.Errorf("checking the journal: %w", err)
	}
	w, err := chain.Open(h.Disk(), chain.Options{})
	if errors.Is(err, chain.ErrDamaged) || errors.Is(err, chain.ErrNoSealKey) {
		return nil, hint.With(fmt.Errorf("refusing to append: %w", err), recoverHint)
	}
	return w, err
}

// WhileBusy repeats try for as long as another process has the journal, as a
// command that changes the vault does for a moment.
func WhileBusy(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; {
		err := try()
		if !errors.Is(err, chain.ErrLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return hint.With(err, "wait for the other sp command to finish, and try again")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// startRecorder takes over w, and closes it if it fails.
func startRecorder(w *chain.Writer, recipients []string) (*event.Recorder, error) {
	parsed, err := secret.ParseRecipients(recipients)
	var recorder *event.Recorder
	if err == nil {
		recorder, err = event.NewRecorder(w, parsed)
	}
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return recorder, nil
}

// markUnclean makes e say that the writer before w crashed, and reports whether it did.
func markUnclean(e *event.Event, w *chain.Writer) bool {
	r := w.Recovery()
	if r == nil {
		return false
	}
	e.Reason, e.Detail = event.ReasonUnclean, "the last writer did not shut down cleanly"
	if r.Sequence > r.HeadSize+1 {
		e.Detail += fmt.Sprintf("; records %d to %d were adopted", r.HeadSize+1, r.Sequence-1)
	}
	if r.RestPath != "" {
		e.Detail += fmt.Sprintf("; %d unfinished bytes are kept in %s", r.RestBytes, r.RestPath)
	}
	return true
}

// record appends an event that belongs to no session, and makes it durable.
func (b *Broker) record(e *event.Event) error {
	if _, err := b.recorder.Record(e); err != nil {
		return b.journalled(err)
	}
	return b.sync()
}

// sync makes all that was appended durable. Once any event has been lost, it fails.
func (b *Broker) sync() error {
	err := b.journalled(b.recorder.Sync())
	if failure := b.failure.Load(); failure != nil {
		return failure
	}
	return err
}

// journalled stops the broker if err, from writing the journal, is not nil.
func (b *Broker) journalled(err error) error {
	if err != nil {
		b.failure.CompareAndSwap(nil, &journalError{err})
		b.stop()
	}
	return err
}

type journalError struct{ error }

func (e *journalError) Unwrap() error { return e.error }

func (e *journalError) Error() string {
	return "stopped, because nothing may run without a record: " + e.error.Error()
}

func (e *journalError) Hint() string {
	return "make room on the disk or repair it, and run 'sp serve' again"
}
