package checkpoint

import (
	"context"
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/chain"
)

// A SignFunc signs a whole message: with Ed25519, or with ECDSA over its
// SHA-256 hash, giving ASN.1.
type SignFunc func(ctx context.Context, message []byte) ([]byte, error)

// A Signer signs notes for one log.
type Signer struct {
	vkey   string
	public publicKey
	sign   SignFunc
}

// GenerateKey makes an Ed25519 key for a log. It returns the content of a key
// file, which is secret, and the verifier key for [Trust.Keys].
func GenerateKey(origin string) (keyFile []byte, verifierKey string, err error) {
	if err := chain.CheckOriginName(origin); err != nil {
		return nil, "", err
	}
	private, verifierKey, err := note.GenerateKey(rand.Reader, origin)
	return []byte(private + "\n"), verifierKey, err
}

// ParseKey reads a key file that [GenerateKey] made.
func ParseKey(keyFile []byte) (*Signer, error) {
	private := strings.TrimSpace(trimMark(keyFile))
	signer, _, err := formats.NewEd25519SignerVerifier(private)
	if err != nil {
		return nil, errors.New("not a checkpoint key of the form PRIVATE+KEY+ORIGIN+ID+BASE64")
	}
	seed, _ := base64.StdEncoding.DecodeString(strings.SplitN(private, "+", 5)[4]) // checked above
	return NewSigner(signer.Name(), ed25519.NewKeyFromSeed(seed[1:]).Public(), func(_ context.Context, message []byte) ([]byte, error) {
		return signer.Sign(message)
	})
}

// NewSigner returns a signer whose private key is held elsewhere.
func NewSigner(origin string, public crypto.PublicKey, sign SignFunc) (*Signer, error) {
	vkey, err := VerifierKey(origin, public)
	if err != nil {
		return nil, err
	}
	key, err := parseLogKey(vkey)
	if err != nil {
		return nil, err
	}
	return &Signer{vkey, key, sign}, nil
}

// Origin returns the name of the log that the key is for.
func (s *Signer) Origin() string { return s.public.Name() }

// VerifierKey returns the public half, as trust files and witnesses list it.
func (s *Signer) VerifierKey() string { return s.vkey }

// Sign returns the checkpoint as a signed note.
func (s *Signer) Sign(ctx context.Context, c Checkpoint) ([]byte, error) {
	if _, err := parseText(c.Text()); err != nil {
		return nil, err
	}
	if c.Origin != s.Origin() {
		return nil, fmt.Errorf("the key %w: %s, not %s", ErrOtherLog, s.Origin(), c.Origin)
	}
	return s.signNote(ctx, c.Text())
}

// SignText signs a note that is not a checkpoint. The text must end with a
// newline. It is refused if it begins like a checkpoint, with a number on the
// second line and a hash on the third, because a witness would take it for one.
func (s *Signer) SignText(ctx context.Context, text string) ([]byte, error) {
	if resemblesCheckpoint(text) {
		return nil, errors.New("this text would pass for a checkpoint")
	}
	return s.signNote(ctx, text)
}

func resemblesCheckpoint(text string) bool {
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 {
		return false
	}
	_, isNumber := parseNumber(lines[1])
	_, isHash := parseHash(lines[2])
	return isNumber && isHash
}

func (s *Signer) signNote(ctx context.Context, text string) ([]byte, error) {
	signed, err := note.Sign(&note.Note{Text: text}, boundSigner{s.public, func(message []byte) ([]byte, error) { return s.sign(ctx, message) }})
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	// A store never forgets, so a KMS that used another hash or key must be caught here.
	if _, err := openNote(signed, []note.Verifier{s.public}); err != nil {
		return nil, fmt.Errorf("the new signature does not verify (an ECDSA key must sign with SHA-256): %s", err.Error())
	}
	return signed, nil
}

// A boundSigner is a [note.Signer], which has no place for a context.
type boundSigner struct {
	publicKey
	sign func([]byte) ([]byte, error)
}

func (b boundSigner) Sign(message []byte) ([]byte, error) { return b.sign(message) }

// trimMark drops the byte order mark that some editors put before a file.
func trimMark(file []byte) string { return strings.TrimPrefix(string(file), "\ufeff") }
