package diagnose

import (
	"cmp"

	"github.com/spoor-audit/spoor/chain"
)

const (
	// maxStretches bounds the work on a file whose records were shuffled.
	maxStretches = 256
	// maxJunkBytes bounds the search for the next record, over a whole run.
	maxJunkBytes = 256 << 20
	// A reader may soon leave a stretch again, so it reads less at a time.
	stretchReadBytes = 16 << 10
)

// A stretch is a part of a file in which sequences rise. An intact file is one.
type stretch struct {
	offset, end int64
	sequence    uint64 // of the record at offset; 0 if there is none
	before      uint64 // of the record before that one in the file
	junk        junk   // between those two
	firstTaken  uint64
}

// junk is bytes that are not records of this log.
type junk struct {
	offset, length int64
	foreign        uint64 // the sequence of another log's record at offset
	blamed         bool   // it has been reported
	suspected      Range  // lost records that it may be, besides the blamed junk
}

// A segment reads one file of a pair.
type segment struct {
	name    chain.SegmentID
	journal chain.Journal
	facts   *fileFacts  // nil if the file is absent
	file    *chain.File // nil if there is nothing to read
	log     uint32
	budget  *int64 // junk bytes that may still be searched
	err     error

	stretches []*stretch
	active    *stretch
	scanner   *chain.Scanner
	record    chain.Record // the active stretch's

	// The record taken last, and the end of the furthest one.
	takenStretch *stretch
	takenOffset  int64
	taken        uint64
	takenEnd     int64

	loss   *Finding // grows until the next record is taken
	blamed bool
}

// start makes the whole file one stretch.
func (s *segment) start(first uint64) {
	s.takenEnd = chain.SegmentHeaderBytes
	s.active = &stretch{offset: chain.SegmentHeaderBytes, before: first - 1}
	if s.file != nil {
		s.active.end = min(s.file.Size, chain.MaxSegmentBytes)
	}
	s.stretches = []*stretch{s.active}
	s.scanner = chain.NewScanner(s.file, s.active.offset, s.active.end, 0)
	s.settle()
}

// advance moves past the active stretch's record.
func (s *segment) advance() {
	s.active.before, s.active.junk = s.active.sequence, junk{}
	s.scanner.Skip(s.record)
	s.settle()
}

// settle finds the active stretch's next record, and notes junk before it.
func (s *segment) settle() {
	a, start := s.active, s.scanner.Offset()
	var foreign uint64
	s.record, foreign = s.seek(s.scanner)
	a.offset, a.sequence = s.scanner.Offset(), 0
	if a.offset > start {
		a.junk = junk{offset: start, length: a.offset - start, foreign: foreign}
	}
	if s.record != nil {
		a.sequence = s.record.Sequence()
	}
}

// seek returns the scanner's next record of this log, or nil at the end. If it
// stood at another log's record, it also returns that one's sequence.
func (s *segment) seek(scanner *chain.Scanner) (r chain.Record, foreign uint64) {
	for start := scanner.Offset(); ; {
		switch r := scanner.Peek(); {
		case r != nil && r.Log() == s.log:
			return r, foreign
		case r != nil:
			if scanner.Offset() == start {
				foreign = r.Sequence()
			}
			scanner.Skip(r)
		case scanner.Done():
			s.err = cmp.Or(s.err, scanner.Err())
			return nil, foreign
		default:
			from := scanner.Offset()
			scanner.Resync(*s.budget)
			*s.budget -= scanner.Offset() - from
		}
	}
}

func (s *segment) activate(st *stretch) {
	if st != s.active {
		s.active, s.scanner = st, chain.NewScanner(s.file, st.offset, st.end, stretchReadBytes)
		s.settle()
	}
}

// split looks ahead through the file, and begins a new stretch wherever the
// sequence fails to rise. After maxStretches, the last one keeps what is left.
func (s *segment) split() {
	last := s.active
	scanner := chain.NewScanner(s.file, last.offset, last.end, 0)
	for before := uint64(0); len(s.stretches) < maxStretches; {
		r, _ := s.seek(scanner)
		if r == nil {
			break
		}
		if r.Sequence() <= before {
			next := &stretch{offset: scanner.Offset(), end: last.end, sequence: r.Sequence(), before: before}
			last.end, last = next.offset, next
			s.stretches = append(s.stretches, next)
		}
		before = r.Sequence()
		scanner.Skip(r)
	}
	s.scanner = chain.NewScanner(s.file, s.active.offset, s.active.end, 0)
	s.settle()
}
