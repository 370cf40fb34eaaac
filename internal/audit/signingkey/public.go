package signingkey

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/host/file"
)

var verifierKeyForm = regexp.MustCompile(`^[^+\s]+\+[0-9a-f]{8}\+[A-Za-z0-9+/=]+$`)

// VerifierKey returns the public half of the key that the flags name. Since it
// signs nothing, that may also be a verifier key, a file with one, or a PEM
// public key such as cosign.pub.
func (f Flags) VerifierKey(ctx context.Context, origin string) (string, error) {
	if _, err := os.Lstat(f.Ref); err != nil && verifierKeyForm.MatchString(strings.TrimSpace(f.Ref)) {
		return strings.TrimSpace(f.Ref), nil
	}
	// If the file cannot be read, Open says why.
	data, _ := file.ReadText(f.Ref, maxKeyBytes)
	if text := strings.TrimSpace(string(data)); verifierKeyForm.MatchString(text) {
		return text, nil
	}
	if block, _ := pem.Decode(data); block != nil && block.Type == "PUBLIC KEY" {
		public, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return "", fmt.Errorf("%s: %w", f.Ref, err)
		}
		return checkpoint.VerifierKey(origin, public)
	}
	signer, err := f.Open(ctx, origin)
	if err != nil {
		return "", err
	}
	return signer.VerifierKey(), nil
}

// CheckRef refuses a private key given in place of its file's name, which an
// error message or a scheduler's file would go on to show.
func CheckRef(ref string) error {
	if strings.Contains(ref, "PRIVATE+KEY+") || strings.Contains(ref, "PRIVATE KEY-----") {
		return errors.New("that is a private key; put it in a file, and give the file's name")
	}
	return nil
}

// Peek returns the verifier key of the file at path, if that is a key of
// Spoor's own kind. It never asks for a password.
func Peek(path string) (string, bool) {
	data, _ := file.ReadText(path, maxKeyBytes) // no file is no key
	signer, err := checkpoint.ParseKey(data)
	if err != nil {
		return "", false
	}
	return signer.VerifierKey(), true
}
