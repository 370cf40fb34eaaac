package signingkey

import (
	"bytes"
	"context"
	"crypto"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// An Examiner signs files as "cosign sign-blob" does. The key belongs to no log.
type Examiner struct {
	// PublicKey is in PEM, as in cosign.pub.
	PublicKey string

	signer   signature.Signer
	verifier signature.Verifier
}

// OpenExaminer returns the signer that the flags name: a PEM key, or one in a KMS.
func (f Flags) OpenExaminer(ctx context.Context) (e *Examiner, err error) {
	if err := CheckRef(f.Ref); err != nil {
		return nil, exit.With(exit.Usage, err)
	}
	e = &Examiner{}
	if plugin := Plugin(f.Ref); plugin != "" {
		e.signer, err = kms.Get(ctx, f.Ref, crypto.SHA256)
		err = explainKMS(plugin, err)
	} else {
		e.signer, err = f.readPEM()
	}
	if err != nil {
		return nil, err
	}
	public, err := guarded(ctx, func(limit options.RequestContext) (crypto.PublicKey, error) { return e.signer.PublicKey(limit) })
	if err != nil {
		return nil, fmt.Errorf("getting the public key: %w", err)
	}
	if e.verifier, err = signature.LoadVerifier(public, crypto.SHA256); err != nil {
		return nil, err
	}
	encoded, err := cryptoutils.MarshalPublicKeyToPEM(public)
	e.PublicKey = string(encoded)
	return e, err
}

func (f Flags) readPEM() (signature.Signer, error) {
	next := "give a PEM private key, such as the cosign.key that 'cosign generate-key-pair' makes"
	data, err := file.ReadText(f.Ref, maxKeyBytes)
	if err != nil {
		return nil, hint.With(fmt.Errorf("reading the signing key: %w", err), "%s", next)
	} else if isPublic(data) {
		return nil, hint.With(fmt.Errorf("%s: %w", f.Ref, errPublic), "%s", next)
	}
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(data, func(bool) ([]byte, error) {
		next = passwordHint
		// To sigstore, nil means "not encrypted", but cosign allows an empty password.
		given, err := f.password()
		return append([]byte{}, given...), err
	})
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %w", f.Ref, err), "%s", next)
	}
	return signature.LoadSigner(private, crypto.SHA256)
}

// Sign returns the content of a detached signature's file.
func (e *Examiner) Sign(ctx context.Context, content []byte) ([]byte, error) {
	signed, err := guarded(ctx, func(limit options.RequestContext) ([]byte, error) {
		return e.signer.SignMessage(bytes.NewReader(content), limit)
	})
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	if err := e.verifier.VerifySignature(bytes.NewReader(signed), bytes.NewReader(content)); err != nil {
		return nil, hint.With(fmt.Errorf("the new signature does not verify: %w", err), "use a key that signs with SHA-256, such as ECDSA P-256")
	}
	return base64.StdEncoding.AppendEncode(nil, signed), nil
}

// guarded gives a KMS plugin a minute, and survives the panic of sigstore's client
// at an empty answer.
func guarded[T any](ctx context.Context, call func(options.RequestContext) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer func() {
		if recover() != nil {
			err = errors.New("the signer gave neither a result nor an error")
		}
	}()
	return call(options.WithContext(ctx))
}
