// Package bundle makes and checks portable evidence of one session.
// docs/bundles.md gives every byte; this is the outline.
//
//	file    = "SPOORBUN" ‖ version ‖ zstd(content) ‖ SHA-256 of all before
//	content = signed checkpoint ‖ rewrapped key ‖ number of entries ‖ entries
//	entry   = previous digest ‖ record ‖ RFC 6962 inclusion proof
//
// The entries are record 1, the session's key record, its events, the record
// that closes its key, and the adoption record if a crash touched it. Each has
// a proof of its own, so that damage to one leaves the others proven.
// Compression removes what neighbouring proofs share.
package bundle

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
)

const (
	magic       = "SPOORBUN"
	version     = 1
	headerBytes = len(magic) + 4

	maxKeyBytes = 1 << 20
	// maxProofHashes is the height of a tree of chain.MaxSequence leaves.
	maxProofHashes = 62
	windowBytes    = 1 << 20
)

var be = binary.BigEndian

// errMalformed means that the content breaks the grammar or one of its limits.
var errMalformed = errors.New("malformed")

// A preface is what comes before the entries.
type preface struct {
	checkpoint []byte
	key        []byte
	entries    uint64
}

func (p preface) append(b []byte) []byte {
	return be.AppendUint64(appendField(appendField(b, p.checkpoint), p.key), p.entries)
}

// An entry is a record with all that ties it to the checkpoint.
type entry struct {
	previous chain.Digest
	record   []byte
	proof    []chain.Digest
}

func (e *entry) append(b []byte) []byte {
	b = append(appendField(append(b, e.previous[:]...), e.record), byte(len(e.proof)))
	for _, hash := range e.proof {
		b = append(b, hash[:]...)
	}
	return b
}

func appendField(b, field []byte) []byte {
	return append(be.AppendUint32(b, uint32(len(field))), field...)
}

// A parser reads a bundle's content. After an error it reads nothing more.
type parser struct {
	r      io.Reader
	offset int64
	err    error
}

func (p *parser) read(b []byte) {
	if p.err != nil {
		clear(b)
		return
	}
	n, err := io.ReadFull(p.r, b)
	p.offset, p.err = p.offset+int64(n), err
}

// length reads a number of the given width that may not exceed limit.
func (p *parser) length(width, limit int, what string) int {
	var b [4]byte
	p.read(b[len(b)-width:])
	n := be.Uint32(b[:])
	if p.err == nil && n > uint32(limit) {
		p.err = fmt.Errorf("%w: the length of %s is %d, and the limit is %d", errMalformed, what, n, limit)
	}
	if p.err != nil {
		return 0
	}
	return int(n)
}

// field reads a byte string, into buffer's memory if that is enough.
func (p *parser) field(buffer []byte, limit int, what string) []byte {
	n := p.length(4, limit, what)
	b := slices.Grow(buffer[:0], n)[:n]
	p.read(b)
	return b
}

func (p *parser) preface() (preface, error) {
	note := p.field(nil, checkpoint.MaxNoteBytes, "the checkpoint")
	key := p.field(nil, maxKeyBytes, "the key")
	var entries [8]byte
	p.read(entries[:])
	return preface{note, key, be.Uint64(entries[:])}, p.err
}

// entry reads the next entry into e, and reuses its memory.
func (p *parser) entry(e *entry) error {
	p.read(e.previous[:])
	e.record = p.field(e.record, chain.MaxRecordBytes, "a record")
	hashes := p.length(1, maxProofHashes, "a proof")
	e.proof = slices.Grow(e.proof[:0], hashes)[:hashes]
	for i := range e.proof {
		p.read(e.proof[i][:])
	}
	return p.err
}

// end checks that nothing follows.
func (p *parser) end() error {
	var b [1]byte
	switch p.read(b[:]); {
	case p.err == nil:
		return fmt.Errorf("%w: bytes follow the last record", errMalformed)
	case errors.Is(p.err, io.EOF):
		return nil
	}
	return p.err
}
