package verify

import (
	"crypto/sha256"

	"github.com/spoor-audit/spoor/chain"
)

// batchBytes keeps a batch in a core's cache from copy to hash.
const batchBytes = 256 << 10

// A batch is a run of records from one pair, in sequence order.
type batch struct {
	// In data, each record directly follows the digest that it should chain to,
	// so that it can be hashed where it lies.
	data     []byte
	places   []place
	segments [2]chain.SegmentID // the files that the records came from
	pair     chain.Pair         // with its lengths after the last record
	sealKey  chain.SealKey      // presumably in force at the first record
	findings []Finding          // the walker's
	omitted  int

	hashed   chan struct{}
	unbroken bool      // no gap, and every record is linked
	subtrees []subtree // over the digests, if unbroken
}

// A place locates a record in data and on disk, and holds its results.
type place struct {
	start, end uint32
	offset     uint32
	journal    chain.Journal
	linked     bool
	valid      bool // the fields suit the kind
	signed     bool // a seal, by the key that the record before it named
}

type subtree struct {
	level int
	hash  chain.Digest
}

func (b *batch) record(p *place) chain.Record { return b.data[p.start:p.end] }

// previous returns the digest that the record was checked against.
func (b *batch) previous(p *place) chain.Digest {
	return chain.Digest(b.data[p.start-chain.DigestBytes:])
}

// chainTo sets the digest that the next record should follow.
func (b *batch) chainTo(previous chain.Digest) {
	b.data = append(append(b.data, 0), previous[:]...)
}

func (b *batch) add(r chain.Record, journal chain.Journal, offset int64) {
	start := len(b.data)
	b.data = append(b.data, r...)
	b.places = append(b.places, place{start: uint32(start), end: uint32(len(b.data)), offset: uint32(offset), journal: journal})
}

// hash is the hot loop. It allocates nothing for an event.
func (b *batch) hash() {
	b.unbroken, b.subtrees = true, b.subtrees[:0]
	key, first := b.sealKey, uint64(0)
	for i := range b.places {
		p := &b.places[i]
		r := b.record(p)

		// Borrow the byte before the previous digest for the 0x00 prefix.
		leaf := b.data[p.start-chain.DigestBytes-1 : p.end-chain.DigestBytes]
		borrowed := leaf[0]
		leaf[0] = 0
		digest := chain.Digest(sha256.Sum256(leaf))
		leaf[0] = borrowed

		p.linked, p.valid = digest == r.Digest(), r.Validate() == nil
		if !r.Kind().IsEvent() {
			p.signed, key = r.SealedBy(key), keyAfter(r, key)
		}
		if i == 0 {
			first = r.Sequence()
		}
		if b.unbroken = b.unbroken && p.linked && r.Sequence() == first+uint64(i); b.unbroken {
			b.addLeaf(r.Sequence()-1, digest)
		}
	}
}

// addLeaf merges a digest into the largest aligned subtrees that it completes.
func (b *batch) addLeaf(index uint64, hash chain.Digest) {
	level, n := 0, len(b.subtrees)
	for ; n > 0 && b.subtrees[n-1].level == level && index>>level&1 == 1; level++ {
		n--
		hash = chain.HashChildren(&b.subtrees[n].hash, &hash)
	}
	b.subtrees = append(b.subtrees[:n], subtree{level, hash})
}

// keyAfter returns the seal key that r names, or else the key before it.
func keyAfter(r chain.Record, key chain.SealKey) chain.SealKey {
	switch r.Kind() {
	case chain.KindSeal:
		if seal, err := chain.ParseSeal(r); err == nil {
			return seal.Next
		}
	case chain.KindSegment:
		if start, err := chain.ParseSegmentStart(r); err == nil {
			return start.SealKey
		}
	case chain.KindOrigin:
		if origin, err := chain.ParseOrigin(r); err == nil {
			return origin.SealKey
		}
	}
	return key
}

func (b *batch) reset() {
	b.data, b.places, b.findings, b.omitted = b.data[:0], b.places[:0], b.findings[:0], 0
	if cap(b.data) > 2*batchBytes {
		b.data = nil // it grew for one large record
	}
}

func (b *batch) report(f Finding) {
	if len(b.findings) < 10*MaxFindings {
		b.findings = append(b.findings, f)
	} else {
		b.omitted++
	}
}
