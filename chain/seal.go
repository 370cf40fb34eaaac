package chain

import (
	"crypto/ed25519"
	"slices"
)

const (
	sealContext      = "spoor seal v1\x00"
	sealPayloadBytes = 3*DigestBytes + ed25519.SignatureSize
)

// A SealKey is the public half of an Ed25519 key that signs one seal, and the
// heads before it.
type SealKey [ed25519.PublicKeySize]byte

// A Seal vouches for all records before it, and hands over to the next key.
type Seal struct {
	// Previous repeats the digest before the seal, so that the signature can
	// be checked when that record is lost.
	Previous Digest
	// Span is the SHA-256 of the digests since the seal before. It tells a
	// flipped byte from an edit of earlier records with recomputed digests.
	Span Digest
	Next SealKey
}

// ParseSeal decodes a seal record. It does not check the signature.
func ParseSeal(r Record) (Seal, error) {
	d := decoder{rest: r.Payload()}
	s := Seal{Previous: d.digest(), Span: d.digest(), Next: d.sealKey()}
	d.bytes(ed25519.SignatureSize)
	return s, d.finish(r, KindSeal, true)
}

// SealedBy reports whether r is a seal that key signed.
func (r Record) SealedBy(key SealKey) bool {
	if r.Kind() != KindSeal || len(r.Payload()) != sealPayloadBytes {
		return false
	}
	signed := len(r) - DigestBytes - ed25519.SignatureSize
	return ed25519.Verify(key[:], slices.Concat([]byte(sealContext), r[:signed]), r[signed:signed+ed25519.SignatureSize])
}

// sign returns the payload of a seal record with the given header.
func (s Seal) sign(header []byte, key ed25519.PrivateKey) []byte {
	fields := slices.Concat(s.Previous[:], s.Span[:], s.Next[:])
	return append(fields, ed25519.Sign(key, slices.Concat([]byte(sealContext), header, fields))...)
}

func publicKey(key ed25519.PrivateKey) SealKey { return SealKey(key[ed25519.SeedSize:]) }
