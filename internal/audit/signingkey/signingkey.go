// Package signingkey turns the --key flag into a checkpoint signer, and --sign-key
// into an examiner's.
package signingkey

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/sigstore"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

const maxKeyBytes = 64 << 10

var kmsReference = regexp.MustCompile(`^([A-Za-z0-9][A-Za-z0-9_.+-]*)://`)

// Plugin returns the program that serves a KMS reference, or "" for a file's path.
func Plugin(ref string) string {
	if match := kmsReference.FindStringSubmatch(ref); match != nil {
		return "sigstore-kms-" + match[1]
	}
	return ""
}

// Flags choose the checkpoint key.
type Flags struct {
	Ref          string
	PasswordFile string
}

// Load returns the signer that the flags name, or else the one in the file at
// fallback. It refuses a key that the trust file does not list, since no one
// could check what that key signs.
func (f Flags) Load(ctx context.Context, trust *checkpoint.Trust, fallback string) (*checkpoint.Signer, error) {
	if f.Ref == "" {
		f.Ref = fallback
	}
	signer, err := f.Open(ctx, trust.Origin)
	if err != nil {
		return nil, err
	}
	if !trust.HasKey(signer.VerifierKey()) {
		return nil, hint.With(fmt.Errorf("the trust file does not list the key %s", f.Ref),
			"if it is the right key, run 'sp audit key add' with it, and hand out the new trust file")
	}
	return signer, nil
}

// Open returns the signer that the flags name, whether or not it is trusted.
func (f Flags) Open(ctx context.Context, origin string) (*checkpoint.Signer, error) {
	if err := CheckRef(f.Ref); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	if plugin := Plugin(f.Ref); plugin != "" {
		return openKMS(ctx, origin, f.Ref, plugin)
	}
	data, err := file.ReadText(f.Ref, maxKeyBytes)
	if err != nil {
		return nil, hint.With(fmt.Errorf("reading the checkpoint key: %w", err), "check the path; if the home's own key is lost, 'sp audit key rotate' makes a new one")
	}
	var signer *checkpoint.Signer
	switch {
	case isPublic(data):
		err = errPublic
	case bytes.Contains(data, []byte("-----BEGIN ")):
		signer, err = f.openPEM(ctx, origin, data)
	default:
		signer, err = checkpoint.ParseKey(data)
	}
	if err == nil && signer.Origin() != origin {
		err = fmt.Errorf("the key %w: %s, not %s", checkpoint.ErrOtherLog, signer.Origin(), origin)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Ref, err)
	}
	return signer, nil
}

var errPublic = errors.New("this is a public key, and signing needs the private one")

func isPublic(data []byte) bool {
	return bytes.Contains(data, []byte("PUBLIC KEY-----")) && !bytes.Contains(data, []byte("PRIVATE KEY-----"))
}

func openKMS(ctx context.Context, origin, ref, plugin string) (*checkpoint.Signer, error) {
	signer, err := sigstore.KMS(ctx, origin, ref)
	return signer, explainKMS(plugin, err)
}

func explainKMS(plugin string, err error) error {
	if errors.Is(err, exec.ErrNotFound) {
		return hint.With(fmt.Errorf("the KMS plugin %s is not in $PATH", plugin), "Spoor reaches a KMS only through a sigstore plugin, and those built into cosign are not plugins; docs/keys.md lists some")
	} else if err != nil {
		return fmt.Errorf("%s: %w", plugin, err)
	}
	return nil
}

const passwordHint = "give the key's password with --key-password-file, or in $COSIGN_PASSWORD"

func (f Flags) openPEM(ctx context.Context, origin string, data []byte) (*checkpoint.Signer, error) {
	encrypted := false
	signer, err := sigstore.ParseKey(ctx, origin, data, func() ([]byte, error) {
		encrypted = true
		return f.password()
	})
	if encrypted {
		err = hint.With(err, passwordHint)
	}
	return signer, err
}

// password is empty if there is no way to ask, since cosign allows that.
func (f Flags) password() ([]byte, error) {
	if f.PasswordFile != "" {
		data, err := file.ReadText(f.PasswordFile, maxKeyBytes)
		return bytes.TrimSuffix(data, []byte("\n")), err
	}
	password, set := os.LookupEnv("COSIGN_PASSWORD")
	if set || !term.IsTerminal(os.Stdin) {
		return []byte(password), nil
	}
	return secret.Prompt("Password of the signing key: ")
}
