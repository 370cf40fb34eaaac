package verify

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/spoor-audit/spoor/chain"
)

// maxNotes bounds the notes of one kind.
const maxNotes = 5

// A plan says which files to read, and up to which sequence.
type plan struct {
	head        chain.Head
	headProblem string // why there is no usable head, or empty
	log         uint32

	// end is the last sequence to read, if what follows is a write in progress
	// or one cut short. If it is 0, every byte must belong to the journal.
	end  uint64
	tail chain.Tail

	first uint64 // the sequence to start at
	pairs []pairPlan
	bytes int64

	origin      chain.Origin
	firstDigest chain.Digest

	result *Result // findings and notes so far
	unread error   // the first file that could not be read
}

func (p *plan) hasHead() bool { return p.headProblem == "" }

// survey reads the head before all else: a live writer makes records durable
// before the head that covers them, so the files can only be ahead of it.
func survey(fsys fs.FS, from *Checkpoint) (*plan, error) {
	p := &plan{first: 1, result: &Result{}}
	head, headErr := chain.ReadHead(fsys)
	switch {
	case chain.IsAbsent(headErr):
		p.headProblem = "there is no head file"
	case errors.Is(headErr, chain.ErrMalformed):
		p.headProblem = "the head file is damaged"
	case headErr != nil:
		return nil, headErr
	}
	p.head = head

	listing, err := chain.List(fsys)
	if err != nil {
		return nil, err
	}
	if errors.Is(headErr, fs.ErrNotExist) && len(listing.Segments) == 0 {
		return nil, ErrNoJournal
	}
	p.noteStrays(listing.Strays)
	if p.hasHead() {
		p.findEnd(fsys, listing)
	}

	if origin, digest, err := chain.ReadOrigin(fsys); err == nil {
		p.origin, p.firstDigest = origin, digest
		if from != nil && p.hasHead() {
			p.first = listing.PairOf(min(from.Size, head.Size))
		}
	}
	return p, p.placeSegments(fsys, listing.Segments)
}

func (p *plan) noteStrays(strays []string) {
	for i, name := range strays {
		if i == maxNotes {
			p.result.note("ignored %d more such files", len(strays)-i)
			break
		}
		p.result.note("ignored %q, which is no part of a journal", name)
	}
}

// findEnd applies the rules for what may lie past the head.
func (p *plan) findEnd(fsys fs.FS, listing chain.Listing) {
	tail, err := chain.ReadTail(fsys, p.head, listing)
	if err == nil && tail.Explained {
		p.end, p.tail = tail.End.Size, tail
		return
	}
	if again, headErr := chain.ReadHead(fsys); headErr == nil && again != p.head {
		p.end = p.head.Size
		p.result.note("the journal is being written; records after %d were not read", p.end)
	} else if err != nil {
		p.end, p.unread = p.head.Size, err
	}
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
