package event

import (
	"bytes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"filippo.io/age"
	"golang.org/x/crypto/chacha20poly1305"
)

// scheme numbers the way in which a key's events are compressed and encrypted.
// It is the first byte of a wrapped key.
const scheme = 1

// wrappedHeaderBytes counts the scheme and the commitment, which an age file follows.
const wrappedHeaderBytes = 1 + sha256.Size

// A secret is the key that seals one session's events.
type secret [chacha20poly1305.KeySize]byte

// commitment names the key without revealing it. The AEAD alone would let one
// ciphertext open under two keys, and a bundle's key comes from outside the chain.
func (s *secret) commitment() [sha256.Size]byte {
	return sha256.Sum256(append([]byte("spoor event key 1\x00"), s[:]...))
}

func (s *secret) aead() (cipher.AEAD, error) { return chacha20poly1305.New(s[:]) }

// nonce is unique under a key, because the writer never repeats a count.
func nonce(count uint32) []byte {
	var n [chacha20poly1305.NonceSize]byte
	binary.BigEndian.PutUint32(n[len(n)-4:], count)
	return n[:]
}

func (s *secret) wrap(recipients []age.Recipient) ([]byte, error) {
	commitment := s.commitment()
	wrapped := bytes.NewBuffer(append([]byte{scheme}, commitment[:]...))
	w, err := age.Encrypt(wrapped, recipients...)
	if err == nil {
		_, err = w.Write(s[:])
	}
	if err == nil {
		err = w.Close()
	}
	if err != nil {
		return nil, fmt.Errorf("encrypting a key to the recipients: %w", err)
	}
	return wrapped.Bytes(), nil
}

// CheckRecipients reports why a key cannot be wrapped to all of these at once.
// age refuses, for one, to mix post-quantum recipients with others.
func CheckRecipients(recipients []age.Recipient) error {
	_, err := new(secret).wrap(recipients)
	return err
}

// SameKey reports whether two wrapped keys commit to the same key. It needs no
// identity; whether each really holds that key shows when it is unwrapped.
func SameKey(a, b []byte) bool {
	return len(a) > wrappedHeaderBytes && len(b) > wrappedHeaderBytes &&
		bytes.Equal(a[:wrappedHeaderBytes], b[:wrappedHeaderBytes])
}

func unwrap(wrapped []byte, identities []age.Identity) (*secret, error) {
	switch {
	case len(wrapped) > 0 && wrapped[0] > scheme:
		return nil, ErrNewerScheme
	case len(wrapped) <= wrappedHeaderBytes || wrapped[0] != scheme:
		return nil, fmt.Errorf("%w: its key record holds no key", ErrCorrupt)
	case len(identities) == 0:
		return nil, ErrNotForIdentity
	}
	var plain []byte
	r, err := age.Decrypt(bytes.NewReader(wrapped[wrappedHeaderBytes:]), identities...)
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(r, int64(len(secret{}))+1))
	}
	if _, none := errors.AsType[*age.NoIdentityMatchError](err); none {
		return nil, ErrNotForIdentity
	}
	if failure, ok := errors.AsType[*pluginError](err); ok {
		return nil, failure
	}
	// age's own message is left out: it quotes the hostile header.
	if err != nil || len(plain) != len(secret{}) {
		return nil, fmt.Errorf("%w: its wrapped key is damaged", ErrCorrupt)
	}
	s := (*secret)(plain)
	if s.commitment() != [sha256.Size]byte(wrapped[1:wrappedHeaderBytes]) {
		return nil, fmt.Errorf("%w: its wrapped key is not the one that the key record commits to", ErrCorrupt)
	}
	return s, nil
}

// A pluginIdentity may talk to a device and to the user, so it unwraps one key
// at a time. Its failure says nothing about the record, and is not tried again:
// a wrong PIN, repeated for every session, would lock the device.
type pluginIdentity struct {
	identity age.Identity
	mu       *sync.Mutex
	failure  error
}

func (p *pluginIdentity) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil {
		return nil, p.failure
	}
	fileKey, err := p.identity.Unwrap(stanzas)
	if err != nil && !errors.Is(err, age.ErrIncorrectIdentity) {
		p.failure = &pluginError{err}
		return nil, p.failure
	}
	return fileKey, err
}

type pluginError struct{ err error }

func (e *pluginError) Error() string { return "the audit identity failed: " + e.err.Error() }
func (e *pluginError) Unwrap() error { return e.err }

// guardPlugins makes identities safe for concurrent use.
func guardPlugins(identities []age.Identity) []age.Identity {
	mu := new(sync.Mutex)
	guarded := make([]age.Identity, len(identities))
	for i, identity := range identities {
		switch identity.(type) {
		case *age.X25519Identity, *age.HybridIdentity:
			guarded[i] = identity
		default:
			guarded[i] = &pluginIdentity{identity: identity, mu: mu}
		}
	}
	return guarded
}
