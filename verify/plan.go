package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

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

	result *Result // findings and notes so far
	unread error   // the first file that could not be read
}

func (p *plan) hasHead() bool { return p.headProblem == "" }

// survey reads the head before all else: a live writer makes records durable
// before the head that covers them, so the files can only be ahead of it.
func survey(fsys fs.FS, from *Checkpoint) (*plan, error) {
	p := &plan{first: 1, result: &Result{}}
	head, headErr := chain.ReadHead(fsys)
	listing, listErr := chain.List(fsys)
	if errors.Is(headErr, fs.ErrNotExist) && len(listing.Segments) > 0 {
		// A new journal appears all at once, perhaps just now.
		head, headErr = chain.ReadHead(fsys)
		listing, listErr = chain.List(fsys)
	}
	switch {
	case chain.IsAbsent(headErr):
		p.headProblem = "there is no head file"
	case errors.Is(headErr, chain.ErrMalformed):
		p.headProblem = "the head file is damaged"
	case headErr != nil:
		return nil, headErr
	}
	p.head = head

	if listErr != nil {
		return nil, listErr
	}
	if errors.Is(headErr, fs.ErrNotExist) && len(listing.Segments) == 0 {
		return nil, ErrNoJournal
	}
	p.noteStrays(listing.Strays)
	if p.hasHead() {
		p.findEnd(fsys, listing)
	}
	if pair := p.tail.End.Pair; pair.First > head.Pair.First {
		// The listing may have caught the new pair half made.
		listing.Segments = slices.DeleteFunc(listing.Segments, func(id chain.SegmentID) bool { return id.First == pair.First })
		listing.Segments = append(listing.Segments, pair.ID(chain.Sessions), pair.ID(chain.Actions))
	}

	if from != nil && p.hasHead() {
		first := listing.PairOf(min(from.Size, head.Size))
		if origin, digest, err := chain.ReadOrigin(fsys); err == nil && first > 1 {
			p.first = first
			p.result.setOrigin(origin, digest)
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
	if hasMoved(fsys, p.head, listing) {
		p.end = p.head.Size
		p.result.note("the journal is being written; records after %d were not read", p.end)
	} else if err != nil {
		p.end, p.unread = p.head.Size, err
	}
}

// hasMoved reports whether a writer has been at work since head and listing were
// read. One that recovers removes a half-made pair before it moves the head.
func hasMoved(fsys fs.FS, head chain.Head, listing chain.Listing) bool {
	if again, err := chain.List(fsys); err == nil && !slices.Equal(again.Segments, listing.Segments) {
		return true
	}
	again, err := chain.ReadHead(fsys)
	return err == nil && again != head
}

func (r *Result) setOrigin(origin chain.Origin, digest chain.Digest) {
	r.Origin, r.Predecessor, r.FirstDigest = origin.Name, origin.Predecessor, digest
}

func (r *Result) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
