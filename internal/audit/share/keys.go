// Package share hands the keys of past sessions to a later auditor.
//
// A key record holds a session's key in a small age file. What is shared is the
// file key of that age file, which opens it and nothing else. So a set of shared
// keys is an age identity, and every reader of a journal can use it as it is.
// docs/handover.md defines the file.
package share

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	magic      = "spoor keys "
	header     = magic + "v1\n"
	entryBytes = sha256.Size + len(fileKey{})
	// maxFileBytes is room for five million sessions.
	maxFileBytes = 256 << 20
)

type (
	// A lock names one age file, by the hash of its stanzas.
	lock    [sha256.Size]byte
	fileKey [16]byte
)

func lockOf(stanzas []*age.Stanza) lock {
	var b []byte
	for _, s := range stanzas {
		b = binary.BigEndian.AppendUint32(b, uint32(len(s.Args)))
		for _, field := range slices.Concat([]string{s.Type}, s.Args, []string{string(s.Body)}) {
			b = binary.BigEndian.AppendUint32(b, uint32(len(field)))
			b = append(b, field...)
		}
	}
	return sha256.Sum256(b)
}

// Keys open the key records that they were taken from.
type Keys map[lock]fileKey

// Unwrap makes Keys an [age.Identity].
func (k Keys) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	if key, held := k[lockOf(stanzas)]; held {
		return key[:], nil
	}
	return nil, age.ErrIncorrectIdentity
}

// Write encrypts the keys to the recipients.
func (k Keys) Write(w io.Writer, recipients []age.Recipient) error {
	content := []byte(header)
	for name, key := range k {
		content = append(append(content, name[:]...), key[:]...)
	}
	encrypted, err := age.Encrypt(w, recipients...)
	if err != nil {
		return err
	}
	_, err = encrypted.Write(content)
	return errors.Join(err, encrypted.Close())
}

// With returns the identities, followed by the keys in the files that they open.
// In that order, a wrong shared key cannot spoil what an identity reads by itself.
func With(identities []age.Identity, paths []string) ([]age.Identity, error) {
	if len(paths) == 0 {
		return identities, nil
	}
	keys := Keys{}
	for _, path := range paths {
		if err := keys.read(path, identities); err != nil {
			return nil, fmt.Errorf("--keys %s: %w", path, err)
		}
	}
	return append(slices.Clone(identities), keys), nil
}

var errNotKeys = hint.With(errors.New("it is not a file of shared keys, or is damaged"), "give a file that 'sp audit share' wrote, as it was written")

func (k Keys) read(path string, identities []age.Identity) error {
	encrypted, err := file.Read(path, maxFileBytes)
	if err != nil {
		return err
	}
	if _, err := age.ExtractHeader(bytes.NewReader(encrypted)); err != nil {
		return errNotKeys // age's own message quotes the file, which may be a private key
	}
	r, err := age.Decrypt(bytes.NewReader(encrypted), identities...)
	if _, none := errors.AsType[*age.NoIdentityMatchError](err); none {
		return hint.With(errors.New("it is not encrypted to this identity"), "give --identity the key whose public half went to 'sp audit share --recipient'")
	} else if err != nil {
		return err
	}
	content, err := io.ReadAll(r)
	if err != nil {
		return errNotKeys
	}
	return k.parse(content)
}

func (k Keys) parse(content []byte) error {
	entries, ours := bytes.CutPrefix(content, []byte(header))
	if !ours && bytes.HasPrefix(content, []byte(magic)) {
		return hint.With(errors.New("it has a newer format"), "read it with a newer release of Spoor")
	} else if !ours || len(entries)%entryBytes != 0 {
		return errNotKeys
	}
	for entry := range slices.Chunk(entries, entryBytes) {
		k[lock(entry)] = fileKey(entry[sha256.Size:])
	}
	return nil
}
