package chain

import (
	"crypto/sha256"
	"errors"
	"io/fs"
)

// maxRestBytes is far more than a writer ever has in flight.
const maxRestBytes = 256 << 20

// emptySpan is the span of a head whose last record is a seal.
var emptySpan Digest = sha256.Sum256(nil)

// A Tail is what lies past the head.
type Tail struct {
	// End is where the longest unbroken run of records after the head ends.
	End Position
	// Rest is every byte after End.
	Rest []Extent
	// Explained is true if a write in progress, or one that a crash cut
	// short, could have left this tail.
	Explained bool
}

// An Extent is a stretch of a segment, up to the file's end.
type Extent struct {
	Segment        SegmentID
	Offset, Length int64
}

// ReadTail looks past the head. The writer and the diagnosis use it. It must allow
// exactly the tails that the strict pass does, under rule 7 of docs/format.md.
//
// The listing must be younger than the head. Beside a live writer, a tail is
// only unexplained if the head and the listing are still the same afterwards.
func ReadTail(fsys fs.FS, head Head, listing Listing) (Tail, error) {
	t := Tail{End: Position{head.Size, head.Digest, head.Pair}, Explained: true}
	c, err := openCursor(fsys, head.Log, t.End)
	if err != nil {
		return t, err
	}
	defer c.close()
	if err := t.follow(c, head); err != nil {
		return t, err
	}

	var rotating bool
	for _, id := range listing.Segments {
		// A writer rotates only once the head ends in a seal.
		if id.First == head.Size+1 && head.Span == emptySpan && t.End.Size == head.Size && len(t.Rest) == 0 {
			rotating = true
			if errors.Is(expectType(fsys, id.Path(), 0), ErrNotRegular) {
				t.Explained = false
			}
		} else if id.First > head.Size {
			t.Explained = false
		}
	}
	if rotating {
		next, err := openCursor(fsys, head.Log, Position{head.Size, head.Digest, newPair(head.Size + 1)})
		if err != nil {
			return t, err
		}
		defer next.close()
		if err := t.follow(next, head); err != nil {
			return t, err
		}
	}
	if head.Closed && (len(t.Rest) > 0 || t.End.Size > head.Size) {
		t.Explained = false
	}
	return t, nil
}

// follow extends the run through one pair, and notes that pair's rest. The run
// stops at a seal, past which no writer goes before it has moved the head.
func (t *Tail) follow(c *cursor, head Head) (err error) {
	started, sealed := c.at.Pair.First <= head.Size, false
	if !started {
		if started, err = c.hasHeaders(); err != nil {
			return err
		}
	}
	for started && !sealed {
		r, err := c.next()
		if err != nil {
			return err
		} else if r == nil {
			break
		}
		t.End, sealed = c.at, r.Kind() == KindSeal
	}
	for j, f := range c.files {
		rest := Extent{Segment: c.at.Pair.ID(Journal(j))}
		if t.End.Pair.First == c.at.Pair.First {
			rest.Offset = t.End.Pair.Lengths[j]
		}
		if f == nil || rest.Offset > 0 && f.Size <= rest.Offset {
			continue
		}
		rest.Length = f.Size - rest.Offset
		t.Rest = append(t.Rest, rest)
		if sealed || rest.Length > maxRestBytes {
			t.Explained = false
		} else if err := t.checkUnsealed(NewScanner(f, rest.Offset, f.Size, 0), head); err != nil {
			return err
		}
	}
	return nil
}

// checkUnsealed looks for a whole seal in the rest. All that a seal covers is
// durable before the seal is written, so no crash leaves a break before one.
func (t *Tail) checkUnsealed(s *Scanner, head Head) error {
	for t.Explained && !s.Done() {
		r := s.Peek()
		if r == nil {
			s.Resync(maxRestBytes)
			continue
		}
		if r.Kind() == KindSeal && r.Sequence() > t.End.Size && r.Log() == head.Log {
			seal, err := ParseSeal(r)
			t.Explained = err != nil || !r.Follows(seal.Previous)
		}
		s.Skip(r)
	}
	return s.Err()
}
