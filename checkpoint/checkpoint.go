package checkpoint

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/chain"
)

// MaxNoteBytes bounds a signed note with its cosignatures. It leaves room for
// the most signatures that a note may have, all of them post-quantum.
const MaxNoteBytes = 512 << 10

// A Checkpoint says that a log's first Size records have this Merkle root.
// Size is never 0, because every log has record 1.
type Checkpoint struct {
	Origin string
	Size   uint64
	Root   chain.Digest
}

// Text returns the three lines that are signed.
func (c Checkpoint) Text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, encodeHash(c.Root))
}

// Parse returns what a signed checkpoint claims. It checks no signature; see
// [Trust.Open].
func Parse(signed []byte) (Checkpoint, error) {
	n, err := openNote(signed, nil)
	if !errors.Is(err, ErrUnknownSigner) {
		return Checkpoint{}, err
	}
	return parseText(n.Text)
}

func parseText(text string) (Checkpoint, error) {
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) != 4 || lines[3] != "" {
		return Checkpoint{}, fmt.Errorf("%w checkpoint: its text must be three lines", ErrMalformed)
	}
	if err := chain.CheckOriginName(lines[0]); err != nil {
		return Checkpoint{}, fmt.Errorf("%w checkpoint: %w", ErrMalformed, err)
	}
	size, ok := parseNumber(lines[1])
	if !ok || size == 0 {
		return Checkpoint{}, fmt.Errorf("%w checkpoint: %+.40q is not a log's size", ErrMalformed, lines[1])
	}
	root, ok := parseHash(lines[2])
	if !ok {
		return Checkpoint{}, fmt.Errorf("%w checkpoint: its root is not a SHA-256 hash in base64", ErrMalformed)
	}
	return Checkpoint{lines[0], size, root}, nil
}

// openNote checks the signatures by the given keys. It returns the note with
// [ErrUnknownSigner] too.
func openNote(signed []byte, keys []note.Verifier) (*note.Note, error) {
	if len(signed) > MaxNoteBytes {
		return nil, fmt.Errorf("%w note: it is larger than %d bytes", ErrMalformed, MaxNoteBytes)
	}
	n, err := note.Open(signed, note.VerifierList(keys...))
	if err == nil {
		return n, nil
	}
	if unknown, ok := errors.AsType[*note.UnverifiedNoteError](err); ok {
		first := unknown.Note.UnverifiedSigs[0]
		return unknown.Note, fmt.Errorf("%w (its signer is %+.300q)", ErrUnknownSigner, keyName(first.Name, first.Hash))
	}
	if bad, ok := errors.AsType[*note.InvalidSignatureError](err); ok {
		return nil, fmt.Errorf("%w by %+q", ErrBadSignature, keyName(bad.Name, bad.Hash))
	}
	return nil, fmt.Errorf("%w note: it must be text, an empty line, and signature lines", ErrMalformed)
}

func keyName(name string, id uint32) string { return fmt.Sprintf("%s+%08x", name, id) }

func encodeHash(d chain.Digest) string { return base64.StdEncoding.EncodeToString(d[:]) }

// parseHash and parseNumber encode again and compare, so that a value has one spelling.
func parseHash(s string) (d chain.Digest, ok bool) {
	b, _ := base64.StdEncoding.DecodeString(s)
	copy(d[:], b)
	return d, encodeHash(d) == s
}

func parseNumber(s string) (uint64, bool) {
	n, _ := strconv.ParseUint(s, 10, 64)
	return n, n <= chain.MaxSequence && strconv.FormatUint(n, 10) == s
}
