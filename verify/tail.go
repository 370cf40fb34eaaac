package verify

import (
	"crypto/sha256"
	"io/fs"
	"slices"

	"github.com/spoor-audit/spoor/chain"
)

// maxRestBytes is the limit of rule 7f.
const maxRestBytes = 256 << 20

// A tail is what lies past the head. The run is the records that carry on from
// the head, and the rest is all bytes after those.
type tail struct {
	from    chain.Pair     // where the run begins
	end     chain.Position // where it ends, which is at the head if it is empty
	rest    []chain.Extent
	ignored bool // under rule 7g
}

// findTail applies rule 7. It comes before the others so that a live writer has
// little time to move on. The records of the run are judged later, like any other.
func (p *pass) findTail() error {
	atHead := tail{from: p.head.Pair, end: chain.Position{Size: p.head.Size, Digest: p.head.Digest, Pair: p.head.Pair}}
	p.tail = atHead
	err := p.checkTail()
	if err != nil && writerMoved(p.fsys, p.head, p.listing) {
		p.tail = atHead
		p.tail.ignored = true
		return nil
	}
	return err
}

// writerMoved is the test of rule 7g. The names count too, because a writer that
// recovers removes a half-made pair before it moves the head.
func writerMoved(fsys fs.FS, head chain.Head, listing chain.Listing) bool {
	listingNow, listErr := chain.List(fsys)
	headNow, headErr := chain.ReadHead(fsys)
	newNames := listErr == nil && !slices.Equal(listingNow.Segments, listing.Segments)
	newHead := headErr == nil && headNow != head
	return newNames || newHead
}

func (p *pass) checkTail() error {
	next := p.head.Size + 1
	if p.listing.PairOf(chain.MaxSequence) > next {
		return broken("7c", next, "a segment begins later than the next record")
	}
	if err := p.followRun(); err != nil {
		return err
	}
	moreBytes := p.tail.end.Size > p.head.Size || len(p.tail.rest) > 0
	newPair := p.listing.PairOf(next) == next
	if p.head.Closed && (moreBytes || newPair) {
		return broken("7a", next, "something lies past a closed head")
	}
	if !newPair {
		return nil
	}
	if moreBytes || p.head.Span != sha256.Sum256(nil) {
		return broken("7c", next, "a new pair begins, but the one before does not end with a seal at the head")
	}
	p.tail.from = emptyPair(next)
	return p.followRun()
}

// followRun finds the run (rule 7b) and the rest (rule 7d) in the pair tail.from.
func (p *pass) followRun() error {
	t := &p.tail
	files, err := openPair(p.fsys, p.head.Log, t.from, nil)
	if err != nil {
		return err
	}
	defer files.close()
	sealed := false
	for files.haveHeaders && !sealed {
		r, j := files.next(t.end.Size+1, &t.end.Digest)
		if r == nil {
			break
		}
		files.scanners[j].Skip(r)
		t.end = chain.Position{Size: r.Sequence(), Digest: r.Digest(), Pair: files.position()}
		sealed = r.Kind() == chain.KindSeal
	}

	for _, j := range chain.Journals {
		// In a new pair with no record, the rest begins at byte 0.
		rest := chain.Extent{Segment: t.from.ID(j)}
		if t.end.Pair.First == t.from.First {
			rest.Offset = t.end.Pair.Lengths[j]
		}
		rest.Length = files.ends[j] - rest.Offset
		if files.files[j] == nil || rest.Length <= 0 && rest.Offset > 0 {
			continue
		}
		if sealed {
			return broken("7d", t.end.Size+1, "bytes follow a seal that the head does not cover")
		}
		if err := p.checkRest(files.files[j], rest); err != nil {
			return files.errOr(err)
		}
		t.rest = append(t.rest, rest)
	}
	return files.errOr(nil)
}

// checkRest applies rules 7e and 7f. All that a seal covers is durable before
// the seal is written, so no crash leaves a break before one.
func (p *pass) checkRest(file *chain.File, rest chain.Extent) error {
	next := p.tail.end.Size + 1
	if rest.Length > maxRestBytes {
		return broken("7f", next, "the rest is larger than the limit")
	}
	scanner := chain.NewScanner(file, rest.Offset, file.Size, 0)
	for !scanner.Done() {
		r := scanner.Peek()
		if r == nil {
			scanner.Resync(maxRestBytes)
			continue
		}
		if isWholeSeal(r, p.head.Log, next) {
			return broken("7e", next, "a whole seal lies past a break")
		}
		scanner.Skip(r)
	}
	return scanner.Err()
}

func isWholeSeal(r chain.Record, log uint32, lowest uint64) bool {
	seal, err := chain.ParseSeal(r)
	return err == nil && r.Log() == log && r.Sequence() >= lowest && r.Follows(seal.Previous)
}
