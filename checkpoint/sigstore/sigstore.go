// Package sigstore signs checkpoints with cosign's key files, with a KMS, or
// with any other sigstore signer. It is apart from package checkpoint because
// of what it links.
package sigstore

import (
	"bytes"
	"context"
	"crypto"
	"errors"
	"fmt"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/options"

	"github.com/spoor-audit/spoor/checkpoint"
)

// callTimeout keeps a KMS that never answers from stalling an unattended job.
const callTimeout = time.Minute

// ParseKey reads a PEM private key, such as the one that "cosign
// generate-key-pair" writes. It calls password only if the key is encrypted.
func ParseKey(ctx context.Context, origin string, pemFile []byte, password func() ([]byte, error)) (*checkpoint.Signer, error) {
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(pemFile, func(bool) ([]byte, error) {
		if password == nil {
			return nil, errors.New("the key is encrypted, and no password was given")
		}
		// To sigstore, nil means "not encrypted", but cosign allows an empty password.
		given, err := password()
		return append([]byte{}, given...), err
	})
	if err != nil {
		return nil, err
	}
	signer, err := signature.LoadSigner(private, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	return NewSigner(ctx, origin, signer)
}

// KMS returns the signer for a reference such as "NAME://KEY". Unless the
// program has linked a provider for NAME, it runs the plugin sigstore-kms-NAME,
// which it looks for in $PATH.
func KMS(ctx context.Context, origin, ref string) (*checkpoint.Signer, error) {
	// Not ctx: a plugin would be given its deadline with every later signature.
	signer, err := kms.Get(context.WithoutCancel(ctx), ref, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	return NewSigner(ctx, origin, signer)
}

// NewSigner adapts a signer with an Ed25519 key, or with an ECDSA key and SHA-256.
// Each call to it is given a minute at most.
func NewSigner(ctx context.Context, origin string, signer signature.Signer) (*checkpoint.Signer, error) {
	public, err := guarded(ctx, func(limit options.RequestContext) (crypto.PublicKey, error) { return signer.PublicKey(limit) })
	if err != nil {
		return nil, fmt.Errorf("getting the public key: %w", err)
	}
	return checkpoint.NewSigner(origin, public, func(ctx context.Context, message []byte) ([]byte, error) {
		return guarded(ctx, func(limit options.RequestContext) ([]byte, error) {
			return signer.SignMessage(bytes.NewReader(message), limit)
		})
	})
}

// guarded survives sigstore's plugin client, which follows a nil pointer when a
// plugin answers with neither a result nor an error.
func guarded[T any](ctx context.Context, call func(options.RequestContext) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	defer func() {
		if recover() != nil {
			err = errors.New("the signer gave neither a result nor an error")
		}
	}()
	if result, err = call(options.WithContext(ctx)); err != nil && ctx.Err() != nil {
		err = fmt.Errorf("the signer did not answer: %w", context.Cause(ctx))
	}
	return result, err
}
