package vault

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

// A Key opens one vault. Only the vault's secret yields it, so it is what a
// command sends to the broker as proof of that secret.
type Key string

// Format keeps a key out of messages, whatever the verb.
func (Key) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, "(vault key)") }

// id names the key in the clear.
func (k Key) id() string {
	sum := sha256.Sum256([]byte("spoor vault key id\n" + k))
	return hex.EncodeToString(sum[:])
}

// A Lock is a new key, and the same key encrypted under a secret.
type Lock struct {
	Key     Key         `json:"key"`
	Kind    secret.Kind `json:"kind"`
	Wrapped []byte      `json:"wrapped"`
}

// wrappedKey is the plaintext of [Lock.Wrapped].
type wrappedKey struct {
	Key  Key      `json:"key"`
	Tags [][]byte `json:"tags,omitempty"`
}

// NewLock makes a key for a new vault or a new secret. Like [Unlock], it may
// run scrypt or a plugin, and so belongs in the command and not in the broker.
func NewLock(s secret.Secret) (Lock, error) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		return Lock{}, err
	}
	key := Key(identity.String())
	plain, err := json.Marshal(wrappedKey{key, s.Tags([]byte(key))})
	if err != nil {
		return Lock{}, err
	}
	wrapped, err := s.Encrypt(plain)
	return Lock{key, s.Kind, wrapped}, err
}

// Ask gets the vault's secret from the flags or the terminal, and returns the
// key. The error wraps [secret.ErrWrong] if it is the wrong secret.
func Ask(h home.Home, flags secret.Flags) (Key, error) {
	s, err := AskSecret(h, flags)
	if err != nil {
		return "", err
	}
	return Unlock(h, s)
}

// AskSecret is the first half of [Ask].
func AskSecret(h home.Home, flags secret.Flags) (secret.Secret, error) {
	f, err := readFile(h)
	if err != nil {
		return secret.Secret{}, err
	}
	return flags.ReadFor("the vault", f.wrapped)
}

// Unlock returns the key of the vault. The error wraps [secret.ErrWrong] if s
// is not the vault's secret.
func Unlock(h home.Home, s secret.Secret) (Key, error) {
	f, err := readFile(h)
	if err != nil {
		return "", err
	}
	plain, err := s.Decrypt(f.wrapped)
	if errors.Is(err, secret.ErrWrong) {
		return "", wrongSecret()
	} else if err != nil {
		return "", fmt.Errorf("opening the vault: %w", err)
	}
	var wrapped wrappedKey
	if json.Unmarshal(plain, &wrapped) != nil || wrapped.Key.id() != f.keyID {
		return "", damaged(h, errors.New("its key is not the one that it names"))
	}
	if s.Kind == secret.Identity && !anyEqual(wrapped.Tags, s.Tags([]byte(wrapped.Key))) {
		return "", hint.With(fmt.Errorf("%s is encrypted to this identity, but was not made with it", h.Vault()),
			"give the whole identity file that made the vault; if you did, someone replaced the vault, so put back a copy of your own")
	}
	return wrapped.Key, nil
}

func anyEqual(stored, ours [][]byte) bool {
	return slices.ContainsFunc(ours, func(tag []byte) bool {
		return slices.ContainsFunc(stored, func(other []byte) bool { return hmac.Equal(tag, other) })
	})
}

func wrongSecret() error {
	return hint.With(fmt.Errorf("the vault did not open: %w", secret.ErrWrong),
		"use the secret that was given to 'sp init', or last to 'sp vault passphrase'")
}
