package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// ChangeStopped makes a change as the broker would, in a home where none runs.
// The error wraps chain.ErrLocked if another process has the journal.
func ChangeStopped(ctx context.Context, h home.Home, key vault.Key, change *wire.Change) (report wire.Report, err error) {
	// A wrong key must leave the journal alone.
	if _, err := vault.Open(h, key); err != nil {
		return report, err
	}
	b := newBroker(ctx, h, Times{}, io.Discard)
	defer b.stop()
	if b.writer, err = openJournal(ctx, h); err != nil {
		return report, err
	}
	// Only now can nobody else be changing the vault.
	v, err := vault.Open(h, key)
	if err != nil {
		return report, errors.Join(err, b.writer.Close())
	}
	// The vault's own list serves, so a plain copy that is lost can be repaired.
	b.pin, b.recipients = v.Pin(), v.Recipients
	if b.recorder, err = startRecorder(b.writer, b.recipients); err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, b.recorder.Close()) }()
	if stop := (&event.Event{Type: event.BrokerStop}); markUnclean(stop, b.writer) {
		if err := b.record(stop); err != nil {
			return report, err
		}
	}
	return b.change(key, change, procid.Self())
}

// change works on a locked vault too, and leaves it locked.
func (b *Broker) change(key vault.Key, change *wire.Change, actor event.Actor) (report wire.Report, err error) {
	b.admin.Lock()
	defer b.admin.Unlock()
	v, err := b.openFile(key, &actor)
	switch {
	case err != nil:
	case (change.Lock == nil) == (change.Contents == nil):
		err = &wire.Error{Reason: wire.ReasonMalformed, Message: "a change needs either contents or a lock"}
	case change.Lock != nil:
		err = b.changeSecret(v, key, *change.Lock, &actor, &report)
	case !bytes.Equal(change.Base, wire.Digest(v.Contents)):
		err = &wire.Error{Reason: wire.ReasonConflict, Message: "someone else changed the vault meanwhile", Next: "run the command again"}
	default:
		err = b.changeContents(v, *change.Contents, &actor, &report)
	}
	return report, err
}

func (b *Broker) changeContents(v *vault.Vault, contents vault.Contents, actor *event.Actor, report *wire.Report) error {
	open, err := b.compile(contents, v.SecretKind())
	if err != nil {
		return err
	}
	if !slices.Equal(contents.Recipients, v.Recipients) {
		if err := vault.CheckRecipients(contents.Recipients); err != nil {
			return err
		}
	}
	if err := b.checkRecipients(v.Recipients, actor, report); err != nil {
		return err
	}
	if events := describeChange(v.Contents, contents, open.actions.Catalog()); len(events) > 0 {
		if err := b.commitChange(v, events, actor, report, func() error { return v.Save(contents) }); err != nil {
			return err
		}
		if b.open.Load() != nil {
			b.replaceVault(open)
		}
	}
	if !slices.Equal(contents.Recipients, b.recipients) {
		if live := len(b.liveSessions()); live > 0 {
			report.Warnings = append(report.Warnings, fmt.Sprintf("live sessions ended, since a session keeps its readers for life: %d", live))
		}
		err = errors.Join(b.useRecipients(contents.Recipients, actor), vault.WriteRecipients(b.home, contents.Recipients))
	}
	if err = errors.Join(err, wire.WriteTools(b.home, open.tools())); err != nil {
		return fmt.Errorf("the vault was saved, but: %w", err)
	}
	return nil
}

func (b *Broker) changeSecret(v *vault.Vault, key vault.Key, lock vault.Lock, actor *event.Actor, report *wire.Report) error {
	// Wherever a crash stops this, the vault's key then opens the tag key.
	tags, _, err := loadTagKey(b.home, key)
	if err == nil {
		err = tags.store(b.home, key, lock.Key)
	}
	if err != nil {
		return err
	}
	e := &event.Event{Subject: "vault", Changes: []string{fmt.Sprintf("changed the vault's secret (%s, was %s)", lock.Kind, v.SecretKind())}}
	if err := b.commitChange(v, []*event.Event{e}, actor, report, func() error { return v.ChangeSecret(lock) }); err != nil {
		return err
	}
	if old := b.open.Load(); old != nil {
		b.replaceVault(&openVault{old.actions, lock.Kind, old.tags, old.tenures})
	}
	return tags.store(b.home, lock.Key)
}

// commitChange journals a change before it saves it, so that none goes
// unrecorded. If the save fails, a second record says so.
func (b *Broker) commitChange(v *vault.Vault, events []*event.Event, actor *event.Actor, report *wire.Report, save func() error) error {
	var lines []string
	for _, e := range events {
		e.Type, e.Actor = event.Change, actor
		if err := b.record(e); err != nil {
			return err
		}
		lines = append(lines, e.Changes...)
	}
	if err := save(); err != nil {
		return errors.Join(err, b.record(&event.Event{
			Type: event.Change, Subject: "vault", Reason: wire.ReasonFailed, Actor: actor,
			Changes: []string{"the change before this one could not be saved"}, Detail: err.Error(),
		}))
	}
	b.pin, report.Changes = v.Pin(), lines
	return nil
}
