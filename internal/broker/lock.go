package broker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

var (
	errLocked   = &wire.Error{Reason: wire.ReasonLocked, Message: "the vault is locked; a person can open it with 'sp unlock'"}
	errStopping = &wire.Error{Reason: wire.ReasonUnavailable, Message: "the broker is stopping", Next: "start it again with 'sp serve'"}
)

// unlocked returns the open vault, or nil if it is locked or due to be.
func (b *Broker) unlocked() *openVault {
	open := b.open.Load()
	if idleFor(b.times.IdleLock, b.lastUsed()) {
		return nil
	}
	return open
}

func (b *Broker) lastUsed() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.lastUse
}

// touch puts off the idle lock. Only what a person allowed does that, so an
// agent cannot hold the vault open with calls that are denied.
func (b *Broker) touch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastUse = time.Now()
}

func (b *Broker) unlock(key vault.Key, actor event.Actor) (wire.Report, error) {
	b.lockIfIdle()
	b.admin.Lock()
	defer b.admin.Unlock()
	v, err := b.openFile(key, &actor)
	if err != nil {
		return wire.Report{}, err
	}
	tags, isNew, err := loadTagKey(b.home, key)
	if err != nil {
		return wire.Report{}, err
	}
	open, err := b.compile(v.Contents, v.SecretKind())
	if err != nil {
		return wire.Report{}, err
	}
	open.tags = tags
	var report wire.Report
	if isNew && b.unsettled.anyDoubt() {
		report.Warnings = append(report.Warnings, tagKeyFile+" was missing or damaged, so a repeat of an earlier indeterminate write will not be recognised; see 'sp audit actions --state indeterminate'")
	}
	if err := b.checkRecipients(v.Recipients, &actor, &report); err != nil {
		return report, err
	}
	if err := wire.WriteTools(b.home, open.tools()); err != nil {
		return report, err
	}
	if err := b.record(&event.Event{Type: event.VaultUnlock, Actor: &actor, Detail: strings.Join(report.Warnings, "\n")}); err != nil {
		return report, err
	}
	b.touch()
	b.replaceVault(open)
	b.log.Print("unlocked")
	return report, nil
}

func (b *Broker) lock(actor event.Actor) error {
	b.admin.Lock()
	defer b.admin.Unlock()
	return b.shut("command", &actor)
}

func (b *Broker) lockIfIdle() {
	b.admin.Lock()
	defer b.admin.Unlock()
	if b.unlocked() == nil {
		_ = b.shut(wire.ReasonIdle, nil) // a failure stops the broker
	}
}

// The methods below need admin.

// openFile opens the vault for one who has its key, and notes the kind of secret.
func (b *Broker) openFile(key vault.Key, actor *event.Actor) (*vault.Vault, error) {
	if err := b.pin.Check(key); err != nil {
		return nil, err
	}
	v, err := b.pin.Open(b.home, key)
	if err == nil {
		// What was pinned at the start was only what the file said of itself.
		b.pin, actor.Secret = v.Pin(), string(v.SecretKind())
	}
	return v, err
}

// shut takes all authority away first, and only then waits for the disk.
func (b *Broker) shut(reason string, actor *event.Actor) error {
	if !b.replaceVault(nil) {
		return nil
	}
	_, err := b.recorder.Record(&event.Event{Type: event.VaultLock, Reason: reason, Actor: actor})
	b.endSessions(wire.ReasonLocked, actor)
	if err == nil {
		err = b.recorder.Seal()
	}
	b.log.Printf("locked (%s)", reason)
	return b.journalled(err)
}

// replaceVault reports whether the vault was open.
func (b *Broker) replaceVault(open *openVault) bool {
	old := b.open.Swap(open)
	b.notifyWatchers()
	return old != nil
}

// checkRecipients compares the vault's list with the plain copy, and with what
// the broker read at its start: the copy may have been put right again since.
func (b *Broker) checkRecipients(want []string, actor *event.Actor, report *wire.Report) error {
	stored, readErr := vault.ReadRecipients(b.home)
	var found []string
	switch {
	case !slices.Equal(b.recipients, want):
		found = describeRecipients(want, b.recipients, "records since the broker started can be read by %s, which is not in the vault", "records since the broker started cannot be read by %s")
	case readErr != nil:
		found = []string{"it could not be read"}
	case !slices.Equal(stored, want):
		found = describeRecipients(want, stored, "it named %s, which is not in the vault", "it lacked %s")
	default:
		return nil
	}
	if err := b.useRecipients(want, actor); err != nil {
		return err
	}
	lines := append([]string{vault.RecipientsFile + " differed from the vault's audit recipients, and was repaired"}, found...)
	if err := b.record(&event.Event{Type: event.Change, Subject: "recipients", Reason: "repaired", Actor: actor, Changes: lines}); err != nil {
		return err
	}
	report.Warnings = append(report.Warnings, lines...)
	b.log.Print(lines[0])
	return vault.WriteRecipients(b.home, want)
}

// useRecipients makes list the readers of all that is recorded from now on.
// A session keeps its key for life, so the live ones end.
func (b *Broker) useRecipients(list []string, actor *event.Actor) error {
	if slices.Equal(b.recipients, list) {
		return nil
	}
	parsed, err := secret.ParseRecipients(list)
	if err == nil {
		err = b.recorder.SetRecipients(parsed)
	}
	if err != nil {
		return fmt.Errorf("encrypting to the vault's audit recipients: %w", err)
	}
	b.recipients = list
	b.endSessions(wire.ReasonRecipientsChanged, actor)
	return nil
}
