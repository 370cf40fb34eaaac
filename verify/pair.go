package verify

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/spoor-audit/spoor/chain"
)

// pairFiles is the two segments of a pair, open for reading. Arrays are indexed
// by chain.Journal.
type pairFiles struct {
	log         uint32
	first       uint64
	files       [2]*chain.File // nil if absent
	scanners    [2]*chain.Scanner
	ends        [2]int64 // where the scanners stop
	haveHeaders bool     // both files are there, with the headers of rule 3
}

// emptyPair is a pair with nothing after its headers.
func emptyPair(first uint64) chain.Pair {
	return chain.Pair{First: first, Lengths: [2]int64{chain.SegmentHeaderBytes, chain.SegmentHeaderBytes}}
}

// openPair opens a pair, to be read from the lengths in from up to those in to,
// or up to the files' present ends if that is nil. Sessions comes first: a live
// writer puts a seal there only after all that it covers is in both files.
func openPair(fsys fs.FS, log uint32, from chain.Pair, to *[2]int64) (*pairFiles, error) {
	f := &pairFiles{log: log, first: from.First, haveHeaders: true}
	for _, j := range chain.Journals {
		if err := f.open(fsys, from.ID(j)); err != nil {
			f.close()
			return nil, err
		}
		if to != nil && f.files[j] != nil {
			f.ends[j] = to[j]
		}
		f.scanners[j] = chain.NewScanner(f.files[j], from.Lengths[j], f.ends[j], 0)
	}
	return f, nil
}

func (f *pairFiles) open(fsys fs.FS, id chain.SegmentID) error {
	file, err := chain.OpenFile(fsys, id.Path())
	if errors.Is(err, fs.ErrNotExist) {
		f.haveHeaders = false
		return nil
	}
	if err != nil {
		return brokenIfBad(err, "3", id.First)
	}
	f.files[id.Journal] = file
	f.ends[id.Journal] = file.Size
	if file.Size > chain.MaxSegmentBytes {
		return broken("3", id.First, "a segment is larger than the limit")
	}
	header, err := io.ReadAll(io.NewSectionReader(file, 0, min(file.Size, chain.SegmentHeaderBytes)))
	f.haveHeaders = f.haveHeaders && bytes.Equal(header, chain.SegmentHeader{Log: f.log, ID: id}.Encode())
	return err
}

// next returns the next unread record of either file if it is the one that rule 2
// asks for, and else nil. It checks the digest only if previous is given.
func (f *pairFiles) next(sequence uint64, previous *chain.Digest) (chain.Record, chain.Journal) {
	for _, j := range chain.Journals {
		r := f.scanners[j].Peek()
		if r == nil || r.Sequence() != sequence || r.Log() != f.log || r.Kind().Journal() != j {
			continue
		}
		if previous != nil && !r.Follows(*previous) {
			continue
		}
		return r, j
	}
	return nil, 0
}

// position returns how far the files have been read.
func (f *pairFiles) position() chain.Pair {
	return chain.Pair{First: f.first, Lengths: [2]int64{f.scanners[0].Offset(), f.scanners[1].Offset()}}
}

// errOr puts a failure to read before err, since bytes that were not seen prove nothing.
func (f *pairFiles) errOr(err error) error {
	return cmp.Or(f.scanners[0].Err(), f.scanners[1].Err(), err)
}

func (f *pairFiles) close() {
	for _, file := range f.files {
		if file != nil {
			_ = file.Close() // only read
		}
	}
}
