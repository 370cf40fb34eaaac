package admin

import (
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
)

// RepairRecipients compares the vault's list with the plain copy, and with what
// the broker read at its start: the copy may have been put right again since.
func (ed *Editor) RepairRecipients(want []string, actor *event.Actor, report *wire.Report) error {
	stored, readErr := vault.ReadRecipients(ed.home)
	var found []string
	switch {
	case !slices.Equal(ed.journal.Recipients(), want):
		found = describeRecipients(want, ed.journal.Recipients(), "records since the broker started can be read by %s, which is not in the vault", "records since the broker started cannot be read by %s")
	case readErr != nil:
		found = []string{"it could not be read"}
	case !slices.Equal(stored, want):
		found = describeRecipients(want, stored, "it named %s, which is not in the vault", "it lacked %s")
	default:
		return nil
	}
	if _, err := ed.useRecipients(want, actor); err != nil {
		return err
	}
	lines := append([]string{vault.RecipientsFile + " differed from the vault's audit recipients, and was repaired"}, found...)
	if err := ed.journal.Commit(&event.Event{Type: event.Change, Subject: "recipients", Reason: "repaired", Actor: actor, Changes: lines}); err != nil {
		return err
	}
	report.Warnings = append(report.Warnings, lines...)
	ed.log.Print(lines[0])
	return vault.WriteRecipients(ed.home, want)
}

// useRecipients makes list the readers of all that is recorded from now on.
// A session keeps its key for life, so the live ones end.
func (ed *Editor) useRecipients(list []string, actor *event.Actor) (ended int, err error) {
	if slices.Equal(ed.journal.Recipients(), list) {
		return 0, nil
	}
	if err := ed.journal.SetRecipients(list); err != nil {
		return 0, fmt.Errorf("encrypting to the vault's audit recipients: %w", err)
	}
	return ed.broker.RecipientsChanged(actor), nil
}
