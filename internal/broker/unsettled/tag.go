package unsettled

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"os"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

// KeyFile holds the tag key, encrypted to the vault's key. The version of
// the file of unsettled writes covers it.
const KeyFile = "unsettled.age"

// A Tag stands for a request on disk. It is keyed, or a short argument could be
// found by trying every value.
type Tag [sha256.Size]byte

// A Key outlives changes of the vault's secret, so that tags do.
type Key []byte

// Tag returns the tag of a request's digest.
func (k Key) Tag(digest []byte) Tag {
	mac := hmac.New(sha256.New, k)
	mac.Write(digest)
	return Tag(mac.Sum(nil))
}

// LoadKey makes a new key if the vault's key opens none.
func LoadKey(h home.Home, key vault.Key) (k Key, isNew bool, err error) {
	if file, err := os.ReadFile(h.Path(KeyFile)); err == nil {
		if k, err := asSecret(key).Decrypt(file); err == nil {
			return k, false, nil
		}
	}
	k = make(Key, sha256.Size)
	rand.Read(k)
	return k, true, k.Store(h, key)
}

// Store writes the key so that each of the vault keys opens it.
func (k Key) Store(h home.Home, keys ...vault.Key) error {
	encrypted, err := asSecret(keys...).Encrypt(k)
	if err != nil {
		return err
	}
	return file.WriteStrict(h.Path(KeyFile), encrypted, 0o600)
}

// asSecret relies on a vault's key being an age identity.
func asSecret(keys ...vault.Key) secret.Secret {
	s := secret.Secret{Kind: secret.Identity}
	for _, key := range keys {
		s.Bytes = append(append(s.Bytes, key...), '\n')
	}
	return s
}
