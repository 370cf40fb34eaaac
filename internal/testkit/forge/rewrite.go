package forge

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/spoor-audit/spoor/chain"
)

// This file is the intruder. It knows the format from docs/format.md, and has
// the seal key that was on the disk.

func (l *Log) stolenKey() ed25519.PrivateKey {
	seed := l.keyFile[:ed25519.SeedSize]
	if bytes.Equal(seed, make([]byte, ed25519.SeedSize)) {
		seed = l.keyFile[len(l.keyFile)-ed25519.SeedSize:]
	}
	return ed25519.NewKeyFromSeed(seed)
}

// FixChecksum makes the last four bytes of b the checksum of the others.
func FixChecksum(b []byte) {
	binary.BigEndian.PutUint32(b[len(b)-4:], crc32.Checksum(b[:len(b)-4], crc32.MakeTable(crc32.Castagnoli)))
}

// renumbered returns a copy of r with another sequence, chained to previous.
func renumbered(r chain.Record, sequence uint64, previous chain.Digest) chain.Record {
	r = slices.Clone(r)
	binary.BigEndian.PutUint64(r[8:], sequence)
	FixChecksum(r[:chain.HeaderBytes])
	digest := r.Hash(previous)
	copy(r[len(r)-chain.DigestBytes:], digest[:])
	return r
}

// Rehash recomputes the digests of a range of records, and nothing else.
func (l *Log) Rehash(from, through uint64) {
	places := l.Places()
	var previous chain.Digest
	if from > 1 {
		previous = places[from-2].Digest()
	}
	for _, p := range places[from-1 : through] {
		r := renumbered(p.Record, p.Sequence(), previous)
		l.Replace(p, r)
		previous = r.Digest()
	}
}

// Append adds a copy of an event to the end, with a right digest.
func (l *Log) Append(event Place) {
	last := l.At(l.Size())
	file := chain.SegmentID{Journal: event.Segment.Journal, First: last.Segment.First}.Path()
	l.Files[file] = slices.Concat(l.Files[file], renumbered(event.Record, last.Sequence()+1, last.Digest()))
}

// Rebuild makes all agree again from a sequence on: digests, seals, segment
// records and the head, signing with the stolen key. It leaves out the records
// that drop picks, which must lie in the last pair.
func (l *Log) Rebuild(from uint64, drop func(Place) bool) {
	key, head, places := l.stolenKey(), l.Head(), l.Places()
	public := key.Public().(ed25519.PublicKey)
	for _, p := range places {
		l.Cut(p.File(), chain.SegmentHeaderBytes)
	}
	var previous chain.Digest
	var tree chain.Frontier
	var peaks []chain.Digest
	span, resealed := sha256.New(), false
	for _, p := range places {
		r := p.Record
		if p.Sequence() >= from {
			if drop != nil && drop(p) {
				continue
			}
			r = renumbered(r, tree.Size()+1, previous)
			payload := r.Payload()
			if r.Kind() == chain.KindSeal {
				copy(payload, slices.Concat(previous[:], span.Sum(nil), public))
				copy(payload[96:], ed25519.Sign(key, slices.Concat([]byte("spoor seal v1\x00"), r[:chain.HeaderBytes+96])))
				resealed = true
			} else if r.Kind() == chain.KindSegment && resealed {
				copy(payload, slices.Concat(previous[:], public))
				for i, peak := range peaks {
					copy(payload[88+32*i:], peak[:])
				}
			}
			r = renumbered(r, tree.Size()+1, previous)
		}
		l.Files[p.File()] = slices.Concat(l.Files[p.File()], r)
		previous = r.Digest()
		if span.Write(previous[:]); r.Kind() == chain.KindSeal {
			span.Reset()
		}
		peaks = append(peaks, previous)
		for carry := tree.Size(); carry&1 == 1; carry >>= 1 {
			n := len(peaks)
			peaks = append(peaks[:n-2], chain.HashChildren(&peaks[n-2], &peaks[n-1]))
		}
		tree.Append(0, previous)
	}

	head.Size, head.Digest, head.Span = tree.Size(), previous, chain.Digest(span.Sum(nil))
	for _, j := range chain.Journals {
		head.Pair.Lengths[j] = int64(len(l.Files[head.Pair.ID(j).Path()]))
	}
	l.SignHead(head)
}

// SignHead replaces the head with one that the stolen key signed.
func (l *Log) SignHead(head chain.Head) {
	b := head.Encode()
	signed := len(b) - 4 - ed25519.SignatureSize
	copy(b[signed:], ed25519.Sign(l.stolenKey(), slices.Concat([]byte("spoor head v1\x00"), b[:signed])))
	FixChecksum(b)
	l.Files[chain.HeadPath] = b
}
