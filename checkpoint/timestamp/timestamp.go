// Package timestamp checks RFC 3161 timestamps on checkpoints.
//
// A token is an authority's whole reply, in DER. Its imprint is the hash of a
// checkpoint's three lines, so it says that the checkpoint's records existed by
// the token's time. Anyone can get a token for any text: one means something
// only beside a note in which the log signed the same tree.
//
//	NewRequest   Request.Accept   ask for a token, and check the reply
//	ParseRoots   Check            check a token against the authority's roots
//	Attach       CheckAttached    carry tokens in a signed checkpoint
//
// This package opens no file and no connection, so it checks no revocation.
package timestamp

import (
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/digitorus/pkcs7"
	rfc3161 "github.com/digitorus/timestamp"
	"github.com/sigstore/timestamp-authority/v2/pkg/verification"

	"github.com/spoor-audit/spoor/checkpoint"
)

// MaxBytes bounds a token. One with three RSA certificates has about 6 KiB.
const MaxBytes = 32 << 10

var (
	// ErrNoToken means that a checkpoint has no token, or none that counts.
	ErrNoToken = errors.New("no timestamp")
	// ErrBadToken means that bytes are not a sound token for the checkpoint.
	ErrBadToken = errors.New("bad timestamp")
	// ErrUnknownAuthority means that a token does not lead to one of the roots.
	// It may be sound, and the roots another authority's.
	ErrUnknownAuthority = errors.New("timestamp by an unknown authority")
)

// A Stamp says that a log's first Size records existed by Time.
type Stamp struct {
	Size uint64
	Time time.Time // in UTC
	// Accuracy is how far the authority says that its clock may be off, or 0.
	Accuracy time.Duration
}

// Check verifies a token's signature, that it is about the checkpoint, and that
// its certificate is for timestamps alone and leads to one of the roots. The
// chain must have held at the token's own time, so a token outlives it.
//
// The error wraps [ErrBadToken] or [ErrUnknownAuthority].
func Check(token []byte, c checkpoint.Checkpoint, roots []*x509.Certificate) (Stamp, error) {
	signer, err := signerOf(token)
	if err != nil {
		return Stamp{}, err
	}
	stamp, err := verify(token, c, roots, nil)
	if err == nil {
		return stamp, nil
	}
	// What is wrong whoever signed outranks an unknown authority.
	if _, err := verify(token, c, []*x509.Certificate{signer}, nil); err != nil {
		return Stamp{}, badToken(err)
	}
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown || len(roots) == 0 {
		return Stamp{}, fmt.Errorf("%w, %+.200q", ErrUnknownAuthority, signer.Subject)
	}
	return Stamp{}, badToken(err)
}

// Parse returns what a token claims. It makes the checks of [Check] but for the
// chain, so anyone can make a token that passes. The error wraps [ErrBadToken].
func Parse(token []byte, c checkpoint.Checkpoint) (Stamp, error) { return parse(token, c, nil) }

func parse(token []byte, c checkpoint.Checkpoint, nonce *big.Int) (Stamp, error) {
	signer, err := signerOf(token)
	if err != nil {
		return Stamp{}, err
	}
	stamp, err := verify(token, c, []*x509.Certificate{signer}, nonce)
	if err != nil {
		return Stamp{}, badToken(err)
	}
	return stamp, nil
}

// verify needs a token that has passed signerOf.
func verify(token []byte, c checkpoint.Checkpoint, roots []*x509.Certificate, nonce *big.Int) (Stamp, error) {
	opts := verification.VerifyOpts{Roots: roots, Nonce: nonce}
	t, err := verification.VerifyTimestampResponse(token, strings.NewReader(c.Text()), opts)
	if err != nil {
		return Stamp{}, err
	}
	// For a zero time, the library has checked the chain as of today.
	if t.Time.IsZero() || t.Accuracy < 0 {
		return Stamp{}, errors.New("it states no time, or a negative accuracy")
	}
	return Stamp{Size: c.Size, Time: t.Time.UTC(), Accuracy: t.Accuracy}, nil
}

// signerOf returns the certificate in a token that signed it.
func signerOf(token []byte) (*x509.Certificate, error) {
	if err := checkEncoding(token); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadToken, err)
	}
	t, err := rfc3161.ParseResponse(token)
	if err != nil {
		return nil, badToken(err)
	}
	message, err := pkcs7.Parse(t.RawToken)
	if err != nil {
		return nil, badToken(err)
	}
	signer := message.GetOnlySigner()
	if signer == nil {
		return nil, fmt.Errorf("%w: it must have one signer, and hold that one's certificate", ErrBadToken)
	}
	return signer, nil
}

// badToken quotes the libraries' error, which can repeat the token's own text.
func badToken(err error) error { return fmt.Errorf("%w: %+.200q", ErrBadToken, err.Error()) }
