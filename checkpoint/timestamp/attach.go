package timestamp

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
)

// MaxAttached bounds the tokens in one note.
const MaxAttached = 4

// A token is a signature over a note's text, so it travels as one more signature
// line, which a program that does not know the key ignores (c2sp.org/signed-note).
const (
	linePrefix = "— rfc3161 "
	// keyID stands where a key's ID would. Its six bytes make eight base64
	// characters, so the token's own base64 follows them unshifted.
	keyID = "tsr.v1"
)

// Attach returns a signed checkpoint that carries these tokens, and no others.
// It leaves out those for which the note has no room.
func Attach(signed []byte, tokens ...[]byte) []byte {
	var note []byte
	for line := range bytes.Lines(signed) {
		if _, ok := tokenIn(line); !ok {
			note = append(note, line...)
		}
	}
	for _, token := range tokens[:min(len(tokens), MaxAttached)] {
		line := linePrefix + base64.StdEncoding.EncodeToString(slices.Concat([]byte(keyID), token)) + "\n"
		longer := slices.Concat(note, []byte(line))
		if _, err := checkpoint.Parse(longer); err == nil {
			note = longer
		}
	}
	return note
}

// Attached returns the first [MaxAttached] tokens in a signed checkpoint, unchecked.
func Attached(signed []byte) (tokens [][]byte) {
	for line := range bytes.Lines(signed) {
		if token, ok := tokenIn(line); ok && len(tokens) < MaxAttached {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// tokenIn takes any line of a checkpoint: none of the first three has a space.
func tokenIn(line []byte) (token []byte, ok bool) {
	encoded, ok := bytes.CutPrefix(line, []byte(linePrefix))
	if !ok {
		return nil, false
	}
	signature, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, false
	}
	return bytes.CutPrefix(signature, []byte(keyID))
}

// CheckAttached returns the earliest valid stamp that a signed checkpoint carries.
// It does not check the log's signature. Without one, the error is [ErrNoToken],
// or that of [Check] with a bad token first.
func CheckAttached(signed []byte, roots []*x509.Certificate) (Stamp, error) {
	c, err := checkpoint.Parse(signed)
	if err != nil {
		return Stamp{}, err
	}
	var earliest Stamp
	flaw := ErrNoToken
	for _, token := range Attached(signed) {
		stamp, err := Check(token, c, roots)
		if err != nil && !errors.Is(flaw, ErrBadToken) {
			flaw = err
		}
		if err == nil && (earliest.Size == 0 || stamp.Time.Before(earliest.Time)) {
			earliest = stamp
		}
	}
	if earliest.Size == 0 {
		return Stamp{}, flaw
	}
	return earliest, nil
}
