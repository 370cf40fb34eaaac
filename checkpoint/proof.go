package checkpoint

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"

	formats "github.com/transparency-dev/formats/proof"

	"github.com/spoor-audit/spoor/chain"
)

const (
	// MaxProofBytes bounds an encoded [Proof].
	MaxProofBytes = 2*chain.MaxRecordBytes + MaxNoteBytes

	proofHeader   = "c2sp.org/tlog-proof@v1"
	maxPathHashes = 63
)

// A Proof shows, offline, that one record is in a signed checkpoint. It is
// encoded as a c2sp.org/tlog-proof whose extra data is the log entry: the
// previous digest, then the record without its own digest.
type Proof struct {
	Record   chain.Record // an event's payload stays encrypted
	Previous chain.Digest // of the record before; zero for record 1
	Path     []chain.Digest
	Signed   []byte // the checkpoint, with any cosignatures
}

// Prove returns the proof for one record. If the journal does not lead to the
// checkpoint's root, the error wraps [ErrBadProof] or [chain.ErrDamaged].
func Prove(journal fs.FS, sequence uint64, signed []byte) (*Proof, error) {
	c, err := Parse(signed)
	if err != nil {
		return nil, err
	}
	p := &Proof{Signed: signed}
	if p.Path, p.Previous, err = proveInclusion(journal, sequence, c); err != nil {
		return nil, err
	}
	if p.Record, err = readRecord(journal, sequence); err != nil {
		return nil, err
	}
	return p, p.checkAgainst(c)
}

// Check verifies the checkpoint's signature and the record's place in it, and
// returns the checkpoint. Its errors are [ErrBadProof] and those of
// [Trust.Open]. To demand cosignatures too, give p.Signed to [Policy.Check].
func (p *Proof) Check(t *Trust) (Checkpoint, error) {
	claimed, err := Parse(p.Signed)
	if err != nil {
		return Checkpoint{}, err
	}
	// A broken path is evidence whoever signed, so it outranks an unknown key.
	if err := p.checkAgainst(claimed); err != nil {
		return Checkpoint{}, err
	}
	if p.Record.Sequence() == 1 && p.Record.Digest() != t.FirstDigest {
		return Checkpoint{}, fmt.Errorf("record 1 %w", ErrOtherLog)
	}
	return t.Open(p.Signed)
}

func (p *Proof) checkAgainst(c Checkpoint) error {
	if _, err := chain.ParseRecord(p.Record); err != nil || !p.Record.Follows(p.Previous) {
		return fmt.Errorf("%w: the record does not have its digest", ErrBadProof)
	}
	return CheckInclusion(p.Record.Digest(), p.Record.Sequence(), c, p.Path)
}

// Encode returns the content of a .tlog-proof file.
func (p *Proof) Encode() []byte {
	encoded := formats.TLogProof{
		ExtraData:  slices.Concat(p.Previous[:], p.Record[:len(p.Record)-chain.DigestBytes]),
		Index:      p.Record.Sequence() - 1,
		Checkpoint: p.Signed,
	}
	for _, hash := range p.Path {
		encoded.Hashes = append(encoded.Hashes, [sha256.Size]byte(hash))
	}
	return encoded.Marshal()
}

// ParseProof reads what [Proof.Encode] wrote, and no other spelling of it. It
// verifies nothing; see [Proof.Check]. The error wraps [ErrNotProof] or [ErrMalformed].
func ParseProof(data []byte) (*Proof, error) {
	// The library's parser stops at a line of 64 KiB, and a record can be longer.
	head, signed, _ := bytes.Cut(data, []byte("\n\n"))
	lines := bytes.SplitN(head, []byte("\n"), 4+maxPathHashes)
	if string(lines[0]) != proofHeader {
		return nil, ErrNotProof
	}
	if len(data) > MaxProofBytes || len(lines) < 3 || len(lines) > 3+maxPathHashes {
		return nil, fmt.Errorf("%w proof: it is too short or too long", ErrMalformed)
	}
	p := &Proof{Signed: slices.Clone(signed)}
	if !p.parseEntry(lines[1]) {
		return nil, fmt.Errorf("%w proof: its extra line does not hold a record", ErrMalformed)
	}
	for i, line := range lines[3:] {
		hash, ok := parseHash(string(line))
		if !ok {
			return nil, fmt.Errorf("%w proof: line %d is not a hash", ErrMalformed, i+4)
		}
		p.Path = append(p.Path, hash)
	}
	if !bytes.Equal(p.Encode(), data) {
		return nil, fmt.Errorf("%w proof: its extra and index lines do not describe one record", ErrMalformed)
	}
	if _, err := Parse(signed); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Proof) parseEntry(line []byte) bool {
	entry, err := base64.StdEncoding.AppendDecode(nil, bytes.TrimPrefix(line, []byte("extra ")))
	if err != nil || len(entry) < chain.DigestBytes {
		return false
	}
	p.Previous = chain.Digest(entry)
	if p.Record, err = chain.ParseRecord(append(entry[chain.DigestBytes:], make([]byte, chain.DigestBytes)...)); err != nil {
		return false
	}
	digest := p.Record.Hash(p.Previous)
	copy(p.Record[len(p.Record)-chain.DigestBytes:], digest[:])
	return true
}
