package vault

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

const (
	// RecipientsFile is the plain copy of the audit recipients, with which a
	// locked broker still writes the journal. The vault has the true list.
	RecipientsFile = "recipients.json"

	// Each recipient adds about 100 bytes to every session's key record.
	maxRecipients     = 32
	maxRecipientsFile = 256 << 10
)

type recipientsCopy struct {
	Version    int      `json:"version"`
	Recipients []string `json:"recipients"`
}

// ReadRecipients returns the plain copy. Each entry is well formed.
func ReadRecipients(h home.Home) ([]string, error) {
	path := h.Path(RecipientsFile)
	text, err := file.ReadText(path, maxRecipientsFile)
	if err != nil {
		return nil, unusableCopy(err)
	}
	var stored recipientsCopy
	err = json.Unmarshal(text, &stored)
	if stored.Version > version {
		return nil, newerError(stored.Version).about(path)
	}
	if err == nil {
		err = checkCount(stored.Recipients)
	}
	if err == nil {
		_, err = secret.ParseRecipients(stored.Recipients)
	}
	if err != nil {
		return nil, unusableCopy(fmt.Errorf("%s: %w", path, err))
	}
	return stored.Recipients, nil
}

func unusableCopy(cause error) error {
	return hint.With(fmt.Errorf("reading the audit recipients: %w", cause), "'sp vault repair' writes them again from the vault")
}

// WriteRecipients replaces the plain copy.
func WriteRecipients(h home.Home, recipients []string) error {
	text, err := json.MarshalIndent(recipientsCopy{version, recipients}, "", "  ")
	if err != nil {
		return err
	}
	return file.WriteStrict(h.Path(RecipientsFile), append(text, '\n'), 0o600)
}

// CheckRecipients encrypts to a list once. A list that fails would stop the
// journal, and with it every action.
func CheckRecipients(list []string) error {
	if err := checkCount(list); err != nil {
		return err
	}
	recipients, err := secret.ParseRecipients(list)
	if err != nil {
		return err
	}
	if _, err := secret.Encrypt(nil, recipients...); err != nil {
		return fmt.Errorf("cannot encrypt to these audit recipients: %w", err)
	}
	return nil
}

func checkCount(list []string) error {
	if len(list) == 0 {
		return errors.New("there is no audit recipient")
	} else if len(list) > maxRecipients {
		return fmt.Errorf("there are more than %d audit recipients, which is the limit", maxRecipients)
	}
	return nil
}
