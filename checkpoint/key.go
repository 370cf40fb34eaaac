package checkpoint

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/chain"
)

// Signature types of c2sp.org/signed-note.
const (
	typeEd25519     = 1
	typeECDSA       = 2
	typeCosignature = 4
	typeMLDSA       = 6
)

const privateKeyPrefix = "PRIVATE+KEY+"

// VerifierKey returns an Ed25519 or ECDSA public key as trust files and
// witnesses list it: ORIGIN+ID+KEY.
func VerifierKey(origin string, public crypto.PublicKey) (string, error) {
	if err := chain.CheckOriginName(origin); err != nil {
		return "", err
	}
	switch public := public.(type) {
	case ed25519.PublicKey:
		return note.NewEd25519VerifierKey(origin, public)
	case *ecdsa.PublicKey:
		if public.Curve == elliptic.P224() {
			return "", errors.New("a P-224 key cannot sign a checkpoint; use P-256")
		}
		der, err := x509.MarshalPKIXPublicKey(public)
		if err != nil {
			return "", err
		}
		// Unlike every other type's, this ID covers neither the name nor the type.
		id := sha256.Sum256(der)
		return fmt.Sprintf("%s+%x+%s", origin, id[:4], base64.StdEncoding.EncodeToString(append([]byte{typeECDSA}, der...))), nil
	}
	return "", fmt.Errorf("a key of type %T cannot sign a checkpoint; use Ed25519 or ECDSA P-256", public)
}

// A publicKey is a parsed verifier key.
type publicKey struct {
	note.Verifier
	material string // the same for one key under any name, ID and type
}

// parseLogKey reads a key that signs a log's notes.
func parseLogKey(vkey string) (publicKey, error) {
	return parseKey(vkey, formats.NewVerifier, "Ed25519 or ECDSA", typeEd25519, typeECDSA)
}

// parseWitnessKey reads a key that cosigns. Some witnesses still publish theirs
// under the plain Ed25519 type.
func parseWitnessKey(vkey string) (publicKey, error) {
	return parseKey(vkey, formats.NewVerifierForCosignatureV1, "Ed25519 or ML-DSA-44", typeCosignature, typeMLDSA, typeEd25519)
}

// parseKey never quotes its input, which may be a private key pasted by mistake.
func parseKey(vkey string, newVerifier func(string) (note.Verifier, error), kinds string, types ...byte) (publicKey, error) {
	if strings.HasPrefix(vkey, privateKeyPrefix) && strings.Count(vkey, "+") >= 4 {
		return publicKey{}, errors.New("that is a private key; give its verifier key")
	}
	name, rest, _ := strings.Cut(vkey, "+")
	id, encoded, _ := strings.Cut(rest, "+")
	key, _ := base64.StdEncoding.DecodeString(encoded)
	if len(id) != 8 || len(key) < 2 || base64.StdEncoding.EncodeToString(key) != encoded {
		return publicKey{}, errors.New("not a verifier key of the form NAME+ID+BASE64")
	}
	if !slices.Contains(types, key[0]) {
		return publicKey{}, fmt.Errorf("the key has type %d, and must be %s", key[0], kinds)
	}
	// The library leaves the ID of a cosigner's key unchecked, and so a typing error unseen.
	want := sha256.Sum256(slices.Concat([]byte(name+"\n"), key))
	if key[0] == typeECDSA {
		want = sha256.Sum256(key[1:])
	}
	verifier, err := newVerifier(vkey)
	if err != nil || id != fmt.Sprintf("%x", want[:4]) {
		return publicKey{}, errors.New("the key does not match its ID; copy it again")
	}
	return publicKey{verifier, string(key[1:])}, nil
}
