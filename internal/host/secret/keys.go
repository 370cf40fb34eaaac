package secret

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"

	"filippo.io/age"
	"filippo.io/age/plugin"
	"filippo.io/age/tag"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const pluginPrefix = "AGE-PLUGIN-"

// ParseIdentityFile returns the secret in the text of an age identity file.
func ParseIdentityFile(text []byte) (Secret, error) {
	s := Secret{Kind: Identity}
	for i, line := range strings.Split(string(file.CleanText(text)), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if _, err := parseIdentity(line); err != nil {
			return Secret{}, fmt.Errorf("line %d %w", i+1, err)
		}
		if strings.HasPrefix(line, pluginPrefix) {
			s.Kind = Plugin
		}
		s.Bytes = append(append(s.Bytes, line...), '\n')
	}
	if len(s.Bytes) == 0 {
		return Secret{}, errors.New("there is no age identity in it")
	}
	return s, nil
}

func parseIdentities(keys []byte) ([]age.Identity, error) {
	var identities []age.Identity
	for key := range bytes.FieldsSeq(keys) {
		identity, err := parseIdentity(string(key))
		if err != nil {
			return nil, fmt.Errorf("the secret %w", err)
		}
		identities = append(identities, identity)
	}
	return identities, nil
}

// parseIdentity never quotes the line, nor an error that might.
func parseIdentity(line string) (identity age.Identity, err error) {
	switch {
	case strings.HasPrefix(line, pluginPrefix):
		identity, err = plugin.NewIdentity(line, pluginUI())
	case strings.HasPrefix(line, "AGE-SECRET-KEY-PQ-1"):
		identity, err = age.ParseHybridIdentity(line)
	case strings.HasPrefix(line, "AGE-SECRET-KEY-1"):
		identity, err = age.ParseX25519Identity(line)
	case strings.HasPrefix(line, "age1"):
		return nil, errors.New("is a recipient, which is the public half of an identity")
	default:
		return nil, errors.New("is not an age identity (AGE-SECRET-KEY-1… or AGE-PLUGIN-…)")
	}
	if err != nil {
		return nil, errors.New("is an age identity that was cut or mistyped")
	}
	return identity, nil
}

// ParseRecipient decodes an age recipient: native, tagged or a plugin's.
func ParseRecipient(s string) (recipient age.Recipient, err error) {
	switch s = strings.TrimSpace(s); {
	case strings.HasPrefix(s, "age1tag1"), strings.HasPrefix(s, "age1tagpq1"):
		recipient, err = tag.ParseRecipient(s)
	case strings.HasPrefix(s, "age1pq1"):
		recipient, err = age.ParseHybridRecipient(s)
	case strings.HasPrefix(s, "age1") && strings.Count(s, "1") > 1:
		recipient, err = plugin.NewRecipient(s, pluginUI())
	case strings.HasPrefix(s, "age1"):
		recipient, err = age.ParseX25519Recipient(s)
	case strings.Contains(strings.ToUpper(s), "AGE-"):
		return nil, hint.With(errors.New("a secret identity was given where a recipient belongs"),
			"give its public half, age1…, which 'age-keygen -y FILE' prints")
	default:
		return nil, hint.With(fmt.Errorf("%.24q is not an age recipient", s), "a recipient starts with age1; age-keygen makes one")
	}
	if err != nil {
		return nil, fmt.Errorf("the recipient %.80q was cut or mistyped", s)
	}
	return recipient, nil
}

// ParseRecipients applies [ParseRecipient] to a list.
func ParseRecipients(list []string) ([]age.Recipient, error) {
	recipients := make([]age.Recipient, len(list))
	for i, s := range list {
		var err error
		if recipients[i], err = ParseRecipient(s); err != nil {
			return nil, err
		}
	}
	return recipients, nil
}

// pluginUI lets a plugin ask for a PIN or a touch on the terminal.
func pluginUI() *plugin.ClientUI {
	say := func(format string, args ...any) {
		fmt.Fprintln(os.Stderr, safetext.Lines(fmt.Sprintf(format, args...)))
	}
	return plugin.NewTerminalUI(say, say)
}
