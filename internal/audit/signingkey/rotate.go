package signingkey

import (
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// NextPath is where the successor of the key file at path waits.
func NextPath(path string) string { return path + ".next" }

// Prepare makes a successor for the key file at path, unless a listed one is
// waiting, and lists it in the trust file. It returns its verifier key.
func Prepare(trusted *trust.Editor, path string) (verifierKey string, waited bool, err error) {
	if waiting, ok := Peek(NextPath(path)); ok && trusted.HasKey(waiting) {
		return waiting, true, nil
	}
	keyFile, verifierKey, err := checkpoint.GenerateKey(trusted.Origin)
	if err != nil {
		return "", false, err
	}
	if err := file.WriteStrict(NextPath(path), keyFile, 0o600); err != nil {
		return "", false, err
	}
	_, err = trusted.AddKey(verifierKey)
	return verifierKey, false, err
}

// Promote replaces the key file at path with the successor that [Prepare] made.
// So wherever a rotation stops, the key in use is one that the trust file lists.
func Promote(path string) error {
	if err := os.Rename(NextPath(path), path); err != nil {
		return err
	}
	return file.SyncDir(filepath.Dir(path))
}
