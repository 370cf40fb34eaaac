package verify

import (
	"io/fs"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify/internal/batch"
)

// A part is the bytes of one pair that must hold certain records and nothing else.
type part struct {
	from    chain.Pair // the pair, with the offsets at which the part begins
	to      *[2]int64  // the offsets at which it ends, or nil for the files' ends
	through uint64     // its last sequence
}

// A reader puts the records in sequence order, and accounts for every byte up to
// the end of the run. It has a goroutine of its own, and shares nothing that changes.
type reader struct {
	fsys     fs.FS
	log      uint32
	parts    []part
	size     uint64       // the sequence before the next record
	previous chain.Digest // the digest before the first record
	stops    []Checkpoint // by size; a batch ends at each
}

// newReader divides the journal into parts. Every listed name up to the head's
// size begins one, so no segment can stand aside (rule 3).
func (p *pass) newReader() (*reader, error) {
	var parts []part
	from := p.begin
	for _, id := range p.listing.Segments {
		if id.First > from.First && id.First <= p.head.Size {
			parts = append(parts, part{from: from, through: id.First - 1})
			from = emptyPair(id.First)
		}
	}
	if from.First != p.head.Pair.First {
		return nil, broken("6", p.head.Size, "the head names another pair than the last")
	}
	parts = append(parts, part{from: from, to: &p.head.Pair.Lengths, through: p.head.Size})
	if end := p.tail.end; end.Size > p.head.Size {
		parts = append(parts, part{from: p.tail.from, to: &end.Pair.Lengths, through: end.Size})
	}
	return &reader{fsys: p.fsys, log: p.head.Log, parts: parts, size: p.at.Size, previous: p.at.Digest, stops: p.pending}, nil
}

func (r *reader) read(queue *batch.Queue) error {
	queue.ChainTo(r.previous)
	for _, part := range r.parts {
		if err := r.readPart(queue, part); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) readPart(queue *batch.Queue, part part) error {
	files, err := openPair(r.fsys, r.log, part.from, part.to)
	if err != nil {
		return err
	}
	defer files.close()
	if !files.haveHeaders {
		return broken("3", part.from.First, "a file of the pair is absent or has another header")
	}
	for r.size < part.through {
		record, journal := files.next(r.size+1, nil)
		if record == nil {
			return files.errOr(broken("2", r.size+1, "neither file has this record next"))
		}
		full := queue.Add(record, journal, files.scanners[journal].Offset())
		files.scanners[journal].Skip(record)
		r.size++
		if r.passStops() || full || r.size == part.through {
			if err := queue.Send(files.position(), nil); err != nil {
				return err
			}
		}
	}
	// For the head's pair, this is the "true lengths" of rule 6.
	if files.position().Lengths != files.ends {
		return broken("3", r.size, "the records do not end where the pair or the head does")
	}
	return nil
}

// passStops reports whether a checkpoint ends at the record just read.
func (r *reader) passStops() (found bool) {
	for len(r.stops) > 0 && r.stops[0].Size <= r.size {
		r.stops = r.stops[1:]
		found = true
	}
	return found
}
