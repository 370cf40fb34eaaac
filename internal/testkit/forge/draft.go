package forge

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/spoor-audit/spoor/chain"
)

var be = binary.BigEndian

// A Draft is a journal written by hand, by someone who holds every seal key. It
// can break one rule and keep all the others. It never changes the key.
type Draft struct {
	*Log
	// Pair is the one being written, with the lengths of the records put in it.
	Pair chain.Pair

	log     uint32
	digests []chain.Digest // from digest(0)
}

// NewDraft starts an empty pair 1 for the log's number and seal key.
func NewDraft(from *Log) *Draft {
	d := &Draft{Log: &Log{map[string][]byte{}, from.keyFile}, log: from.Head().Log, digests: make([]chain.Digest, 1)}
	d.NewPair()
	return d
}

// Size returns the number of records put.
func (d *Draft) Size() uint64 { return uint64(len(d.digests) - 1) }

// Digest returns that of the last record.
func (d *Draft) Digest() chain.Digest { return d.digests[d.Size()] }

// Key returns the public seal key.
func (d *Draft) Key() []byte { return d.stolenKey()[ed25519.SeedSize:] }

// Root returns the root over the records after one sequence and through another.
func (d *Draft) Root(after, through uint64) chain.Digest {
	var tree chain.Frontier
	for _, digest := range d.digests[after+1 : through+1] {
		tree.Append(0, digest)
	}
	return tree.Root()
}

// An Edit changes a record before its checksum, signature and digest are made.
type Edit func(chain.Record)

// Next returns the record that could come next. One of a kind that needs a key
// has key 1, and an event has count 1.
func (d *Draft) Next(kind chain.Kind, payload []byte, edits ...Edit) chain.Record {
	r := make(chain.Record, chain.MinRecordBytes+len(payload))
	be.PutUint32(r, uint32(len(r)))
	be.PutUint32(r[4:], d.log)
	be.PutUint64(r[8:], d.Size()+1)
	r[24] = byte(kind)
	if kind.IsEvent() || kind == chain.KindKeyClose {
		r[32] = 1
	}
	if kind.IsEvent() {
		r[36] = 1
	}
	copy(r.Payload(), payload)
	for _, edit := range edits {
		edit(r)
	}
	FixChecksum(r[:chain.HeaderBytes])
	if kind == chain.KindSeal && len(payload) == 160 {
		copy(r.Payload()[96:], ed25519.Sign(d.stolenKey(), slices.Concat([]byte("spoor seal v1\x00"), r[:chain.HeaderBytes+96])))
	}
	return d.Chained(r)
}

// Chained gives r the digest that is right after the last record.
func (d *Draft) Chained(r chain.Record) chain.Record {
	digest := r.Hash(d.Digest())
	copy(r[len(r)-chain.DigestBytes:], digest[:])
	return r
}

// NextSeal returns the seal that could come next.
func (d *Draft) NextSeal(edits ...Edit) chain.Record {
	previous := d.Digest()
	return d.Next(chain.KindSeal, slices.Concat(previous[:], make([]byte, 32), d.Key(), make([]byte, 64)), edits...)
}

// SegmentPayload returns the true payload for a segment record that comes next,
// up to its count of open keys.
func (d *Draft) SegmentPayload() []byte {
	previous := d.Digest()
	b := be.AppendUint64(slices.Concat(previous[:], d.Key()), d.Pair.First)
	for _, length := range d.Pair.Lengths {
		b = be.AppendUint64(b, uint64(length))
	}
	for after := uint64(0); after < d.Size(); {
		through := after + 1<<(bits.Len64(d.Size()-after)-1)
		root := d.Root(after, through)
		b = append(b, root[:]...)
		after = through
	}
	return b
}

// NewPair makes the two files of a pair that begins at the next sequence.
func (d *Draft) NewPair() {
	d.Pair = chain.Pair{First: d.Size() + 1, Lengths: [2]int64{chain.SegmentHeaderBytes, chain.SegmentHeaderBytes}}
	for _, j := range chain.Journals {
		d.Files[d.File(j)] = chain.SegmentHeader{Log: d.log, ID: d.Pair.ID(j)}.Encode()
	}
}

// File returns the path of one of the pair's files.
func (d *Draft) File(j chain.Journal) string { return d.Pair.ID(j).Path() }

// Put appends a record to the file that its kind belongs in.
func (d *Draft) Put(r chain.Record) { d.PutIn(r.Kind().Journal(), r) }

// PutIn appends a record to either file.
func (d *Draft) PutIn(j chain.Journal, r chain.Record) {
	d.Litter(j, r)
	d.Pair.Lengths[j] += int64(len(r))
	d.digests = append(d.digests, r.Digest())
}

// Litter appends bytes that do not count as a record.
func (d *Draft) Litter(j chain.Journal, b []byte) {
	d.Files[d.File(j)] = slices.Concat(d.Files[d.File(j)], b)
}

// Cover signs an open head for all records so far, with the span hash of no bytes.
func (d *Draft) Cover(edits ...func(*chain.Head)) {
	head := chain.Head{Log: d.log, Size: d.Size(), Digest: d.Digest(), Span: sha256.Sum256(nil), Pair: d.Pair}
	for _, edit := range edits {
		edit(&head)
	}
	d.SignHead(head)
}
