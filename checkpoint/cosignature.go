package checkpoint

import (
	"bytes"
	"slices"
	"time"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

// lastSecond is the end of the year 9999, past which RFC 3339 cannot write a time.
const lastSecond = 253402300799

// A Witness is one of a [Policy]'s witnesses.
type Witness struct {
	Name string // in the policy; it means nothing elsewhere
	Key  string // the verifier key
	URL  string // the submission prefix, or empty

	key publicKey
}

// A Cosignature is a witness's word that, at Time, a checkpoint was the largest
// that it had seen of that log, and extended all the others.
type Cosignature struct {
	Witness string // the [Witness.Name]
	Time    time.Time
	Line    string // the note's signature line, with its newline
}

// Cosignature returns the first of the lines that is w's valid cosignature of c.
func (w Witness) Cosignature(c Checkpoint, lines []byte) (Cosignature, bool) {
	if w.key.Verifier == nil {
		return Cosignature{}, false
	}
	prefix := []byte("— " + w.key.Name() + " ")
	for line := range bytes.Lines(lines) {
		if !bytes.HasPrefix(line, prefix) {
			continue
		}
		n, err := openNote(append([]byte(c.Text()+"\n"), line...), []note.Verifier{w.key})
		if err != nil {
			continue
		}
		// With a time of zero, a witness does not say that this was the largest.
		if at, err := formats.CoSigV1Timestamp(n.Sigs[0]); err == nil && at.Unix() > 0 && at.Unix() <= lastSecond {
			return Cosignature{w.Name, at.UTC(), string(line)}, true
		}
	}
	return Cosignature{}, false
}

// Attach returns a copy of a signed checkpoint with the cosignatures that it lacks.
func Attach(signed []byte, cosignatures ...Cosignature) []byte {
	signed = slices.Clone(signed)
	for _, cosignature := range cosignatures {
		if !bytes.Contains(signed, []byte("\n"+cosignature.Line)) {
			signed = append(signed, cosignature.Line...)
		}
	}
	return signed
}
