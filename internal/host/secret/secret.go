// Package secret gets a passphrase or an age identity from a person or a file,
// and encrypts and decrypts small files with it. It knows nothing of the vault.
package secret

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"
	"filippo.io/age/armor"
	"filippo.io/age/plugin"
	"golang.org/x/text/unicode/norm"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// A Kind says what a secret is. The journal records it with each decision.
type Kind string

// The kinds of secret.
const (
	Passphrase Kind = "passphrase"
	Identity   Kind = "identity"
	Plugin     Kind = "plugin" // an identity file in which any key is held by a plugin
)

// ErrWrong means that a secret does not open a file.
var ErrWrong = errors.New("wrong passphrase or identity")

// maxWorkFactor keeps a planted file from costing more than 1 GiB of memory.
// age itself writes 18.
const maxWorkFactor = 20

// A Secret is a passphrase, or the keys of an age identity file, one a line.
type Secret struct {
	Kind  Kind   `json:"kind"`
	Bytes []byte `json:"bytes"`
}

// Format keeps a secret out of messages, whatever the verb.
func (s Secret) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "(%s)", s.Kind) }

// Equal reports whether two secrets are the same, in whichever Unicode normal form.
func (s Secret) Equal(other Secret) bool {
	return s.Kind == other.Kind && hmac.Equal(norm.NFC.Bytes(s.Bytes), norm.NFC.Bytes(other.Bytes))
}

// Identities returns what decrypts with the secret.
func (s Secret) Identities() ([]age.Identity, error) {
	if s.Kind != Passphrase {
		return parseIdentities(s.Bytes)
	}
	var identities []age.Identity
	for _, passphrase := range formsToTry(string(s.Bytes)) {
		identity, err := age.NewScryptIdentity(passphrase)
		if err != nil {
			return nil, err
		}
		identity.SetMaxWorkFactor(maxWorkFactor)
		identities = append(identities, identity)
	}
	return identities, nil
}

// Recipients returns what encrypts to the secret.
func (s Secret) Recipients() ([]age.Recipient, error) {
	if s.Kind == Passphrase {
		recipient, err := age.NewScryptRecipient(formToStore(string(s.Bytes)))
		return []age.Recipient{recipient}, err
	}
	identities, err := parseIdentities(s.Bytes)
	var recipients []age.Recipient
	for _, identity := range identities {
		switch identity := identity.(type) {
		case *age.X25519Identity:
			recipients = append(recipients, identity.Recipient())
		case *age.HybridIdentity:
			recipients = append(recipients, identity.Recipient())
		case *plugin.Identity:
			recipients = append(recipients, identity.Recipient())
		}
	}
	return recipients, err
}

// Tags returns an HMAC of data under each key of an identity file. Anyone who
// knows a recipient can encrypt to it, so a tag is what shows that the
// identity's owner wrote a file. A passphrase needs none and a plugin can make
// none: for those, Tags returns nil.
func (s Secret) Tags(data []byte) [][]byte {
	if s.Kind != Identity {
		return nil
	}
	var tags [][]byte
	for key := range bytes.FieldsSeq(s.Bytes) {
		mac := hmac.New(sha256.New, key)
		mac.Write(data)
		tags = append(tags, mac.Sum(nil))
	}
	return tags
}

// Encrypt returns an age file that the secret opens.
func (s Secret) Encrypt(plain []byte) ([]byte, error) {
	recipients, err := s.Recipients()
	if err != nil {
		return nil, err
	}
	file, err := Encrypt(plain, recipients...)
	if err == nil && s.Kind == Plugin {
		// A plugin can encrypt to a device that is not there. Find out now.
		_, err = s.Decrypt(file)
	}
	return file, err
}

// Decrypt opens an age file, binary or armored. The error wraps [ErrWrong] if
// the file is for another secret.
func (s Secret) Decrypt(file []byte) ([]byte, error) {
	identities, err := s.Identities()
	if err != nil {
		return nil, err
	}
	return Decrypt(file, identities...)
}

// Encrypt returns an age file for the recipients.
func Encrypt(plain []byte, recipients ...age.Recipient) ([]byte, error) {
	file, err := age.EncryptReader(bytes.NewReader(plain), recipients...)
	if err != nil {
		return nil, explainPlugin(err)
	}
	return io.ReadAll(file)
}

// Decrypt is [Secret.Decrypt] for identities from anywhere.
func Decrypt(file []byte, identities ...age.Identity) ([]byte, error) {
	plain, err := age.Decrypt(dearmored(file), identities...)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, ErrWrong
	} else if err != nil {
		return nil, explainPlugin(err)
	}
	return io.ReadAll(plain)
}

// Stanzas returns the recipient stanzas of an age file. Nothing vouches for
// them until the file is decrypted.
func Stanzas(file []byte) ([]*age.Stanza, error) {
	var seen stanzaCollector
	if _, err := Decrypt(file, &seen); !errors.Is(err, ErrWrong) {
		// age's own message quotes the file, which may be a key given by mistake.
		return nil, errors.New("not an age file, or its header is damaged")
	}
	return seen, nil
}

type stanzaCollector []*age.Stanza

func (c *stanzaCollector) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	*c = stanzas
	return nil, age.ErrIncorrectIdentity
}

// KindFor returns [Passphrase] if an age file is under one, and else [Identity].
func KindFor(file []byte) (Kind, error) {
	stanzas, err := Stanzas(file)
	if len(stanzas) == 1 && stanzas[0].Type == "scrypt" {
		return Passphrase, nil
	}
	return Identity, err
}

func dearmored(file []byte) io.Reader {
	if text, ok := armored(file); ok {
		return armor.NewReader(bytes.NewReader(text))
	}
	return bytes.NewReader(file)
}

func armored(content []byte) (text []byte, ok bool) {
	if isBinary(content) {
		return nil, false
	}
	var lines [][]byte
	for line := range bytes.Lines(file.CleanText(content)) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, line)
		}
	}
	text = append(bytes.Join(lines, []byte("\n")), '\n')
	return text, bytes.HasPrefix(text, []byte(armor.Header))
}

func isBinary(file []byte) bool { return bytes.HasPrefix(file, []byte("age-encryption.org/")) }

func isEncrypted(file []byte) bool {
	_, ok := armored(file)
	return ok || isBinary(file)
}

func explainPlugin(err error) error {
	if missing, ok := errors.AsType[*plugin.NotFoundError](err); ok {
		return hint.With(err, "install age-plugin-%s, and put its folder on $PATH", missing.Name)
	}
	return err
}
