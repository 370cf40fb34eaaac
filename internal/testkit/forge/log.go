package forge

import (
	"bytes"
	"maps"
	"slices"
	"testing/fstest"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/memdisk"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

// A Log is the files of a journal folder. Its methods replace a file's bytes
// and never change them in place.
type Log struct {
	Files   map[string][]byte
	keyFile []byte
}

// A Place is a record and where it lies.
type Place struct {
	chain.Record
	Segment chain.SegmentID
	Offset  int
}

// File returns the path of the record's segment.
func (p Place) File() string { return p.Segment.Path() }

// End returns the offset after the record.
func (p Place) End() int { return p.Offset + len(p.Record) }

// Clone returns a copy to tamper with.
func (l *Log) Clone() *Log { return &Log{maps.Clone(l.Files), l.keyFile} }

// FS returns the journal folder.
func (l *Log) FS() fstest.MapFS { return memdisk.FS(l.Files) }

// Disk returns a disk with the journal and its seal key, for a writer.
func (l *Log) Disk() *memdisk.Disk {
	files := map[string][]byte{chain.SealKeyPath: l.keyFile}
	for name, data := range l.Files {
		files[chain.JournalPath+"/"+name] = data
	}
	return memdisk.New(files)
}

// Head returns the head, which must be well formed.
func (l *Log) Head() chain.Head {
	head, err := chain.ParseHead(l.Files[chain.HeadPath])
	must.Do(err)
	return head
}

// Places lists the records of a log that is still in order, by sequence.
func (l *Log) Places() []Place {
	listing, err := chain.List(l.FS())
	must.Do(err)
	var places []Place
	for _, id := range listing.Segments {
		data := l.Files[id.Path()]
		s := chain.NewScanner(bytes.NewReader(data), chain.SegmentHeaderBytes, int64(len(data)), 0)
		for r := s.Peek(); r != nil; r = s.Peek() {
			places = append(places, Place{slices.Clone(r), id, int(s.Offset())})
			s.Skip(r)
		}
	}
	slices.SortFunc(places, func(a, b Place) int { return int(a.Sequence()) - int(b.Sequence()) })
	return places
}

// At returns the record with this sequence.
func (l *Log) At(sequence uint64) Place { return l.Places()[sequence-1] }

// Size returns the number of records.
func (l *Log) Size() uint64 { return uint64(len(l.Places())) }

// Find returns the first record of a kind after the given sequence.
func (l *Log) Find(kind chain.Kind, after uint64) Place {
	places := l.Places()[after:]
	return places[slices.IndexFunc(places, func(p Place) bool { return p.Kind() == kind })]
}

// Identity returns what a trust file would say of the log.
func (l *Log) Identity() *verify.Identity {
	return &verify.Identity{Origin: Origin, FirstDigest: l.At(1).Digest()}
}

// Checkpoint returns the checkpoint at the head's size.
func (l *Log) Checkpoint() verify.Checkpoint {
	var tree chain.Frontier
	for _, p := range l.Places()[:l.Head().Size] {
		tree.Append(0, p.Digest())
	}
	return verify.Checkpoint{Size: tree.Size(), Root: tree.Root()}
}

// Splice replaces the bytes of a file from one offset to another.
func (l *Log) Splice(file string, from, to int, with ...[]byte) {
	data := l.Files[file]
	l.Files[file] = slices.Concat(data[:from], slices.Concat(with...), data[to:])
}

// Replace puts bytes in a record's place.
func (l *Log) Replace(p Place, with ...[]byte) { l.Splice(p.File(), p.Offset, p.End(), with...) }

// Flip inverts the masked bits of one byte.
func (l *Log) Flip(file string, offset int, mask byte) {
	l.Splice(file, offset, offset+1, []byte{l.Files[file][offset] ^ mask})
}

// Cut shortens a file.
func (l *Log) Cut(file string, length int) { l.Files[file] = l.Files[file][:length] }
