package diagnose

import (
	"cmp"
	"fmt"

	"github.com/spoor-audit/spoor/chain"
)

// This file is the walker's slow path: records that are absent, doubled or out
// of order, and bytes that are no records.

// search is called when neither file offers the record that is due. It returns
// the segment with the lowest sequence up to limit, and reports any gap.
func (w *walker) search(limit uint64) *segment {
	var best *segment
	var lowest *stretch
	for _, s := range w.segments {
		if !w.split {
			s.split()
		}
		for _, st := range s.stretches {
			w.dropRecords(s, st, w.next)
			if st.sequence != 0 && st.sequence <= limit && (best == nil || st.sequence < lowest.sequence) {
				best, lowest = s, st
			}
		}
	}
	w.split = true
	if best == nil || w.segments[0].err != nil || w.segments[1].err != nil {
		return nil
	}
	if lowest.sequence > w.next {
		w.skipGap(lowest.sequence - 1)
	}
	if best.activate(lowest); lowest.sequence != w.next {
		best.err = fmt.Errorf("%s changed while it was read", best.name.Path())
		return nil
	}
	return best
}

// dropRecords reports a stretch's leading records below a sequence as extra.
func (w *walker) dropRecords(s *segment, st *stretch, below uint64) {
	if st.sequence == 0 || st.sequence >= below {
		return
	}
	s.activate(st)
	w.reportJunk(s, st)
	finding := Finding{
		Cause: Inserted, Sequence: w.placeAfter(st.before), File: s.name.Path(), Offset: st.offset,
		Detail: fmt.Sprintf("a record with sequence %d stands here, where it does not belong", st.sequence),
	}
	for st.sequence != 0 && st.sequence < below {
		s.advance()
	}
	w.report(finding)
}

// placeAfter returns the sequence to blame for bytes that follow a record.
func (w *walker) placeAfter(before uint64) uint64 {
	return max(min(before+1, w.next), w.pair.first)
}

// skipGap reports that the records from w.next up to through are not there.
func (w *walker) skipGap(through uint64) {
	s, st := w.blame()
	loss := w.describeLoss(s, st)
	loss.Sequence, loss.Through = w.next, through
	if s.loss != nil && s.loss.Cause == loss.Cause && s.loss.Offset == loss.Offset {
		s.loss.Through = through
	} else {
		w.reportLoss(s)
		s.loss = &loss
	}
	for _, other := range w.segments {
		if j := &other.active.junk; j.length > 0 && j.suspected.From == 0 {
			j.suspected = Range{From: w.next, Through: through}
		}
	}
	s.blamed, st.junk.blamed, w.next = true, true, through+1

	// If only its header was hit, the lost record still ends in its digest.
	var guess chain.Digest
	if st.junk.length >= chain.MinRecordBytes {
		_, _ = s.file.ReadAt(guess[:], st.junk.offset+st.junk.length-chain.DigestBytes) // a wrong guess proves nothing
	}
	w.queue.ChainTo(guess)
}

// blame picks the place where lost records most likely were. Junk that could hold
// a record scores highest, then any junk, then a file that has lost bytes.
func (w *walker) blame() (*segment, *stretch) {
	var best *segment
	var place *stretch
	bestScore := -1
	for _, s := range w.segments {
		for _, st := range s.stretches {
			score := 0
			switch hasJunk := st.junk.length > 0 && st.before < w.next; {
			case hasJunk && !st.junk.blamed && st.junk.length >= chain.MinRecordBytes:
				score = 5
			case hasJunk && !st.junk.blamed:
				score = 4
			case st != s.active && !hasJunk:
				continue
			case w.isShort(s) && st.sequence == 0:
				score = 3
			case w.isShort(s):
				score = 2
			case hasJunk:
				score = 1
			}
			// Of two equal places, the one that a record follows sooner has fewer
			// later gaps to account for.
			if score > bestScore || score == bestScore && st.sequence-1 < place.sequence-1 {
				best, place, bestScore = s, st, score
			}
		}
	}
	return best, place
}

// isShort reports whether the file has fewer bytes than were written to it.
func (w *walker) isShort(s *segment) bool {
	return s.facts == nil || s.facts.size < max(w.pair.recorded.Lengths[s.journal], chain.SegmentHeaderBytes)
}

func (w *walker) describeLoss(s *segment, st *stretch) Finding {
	f := Finding{Cause: Missing, File: s.name.Path(), Offset: st.offset}
	if st.junk.length > 0 {
		f.Offset = st.junk.offset
	}
	switch atEnd := st.sequence == 0 && w.isShort(s); {
	case s.facts == nil:
		f.Offset, f.Detail = 0, "the file is gone"
	case st.junk.foreign != 0:
		f.Cause, f.Detail = Foreign, "another log's records stand here"
	case atEnd:
		f.Offset = min(f.Offset, s.facts.size)
		f.Detail = fmt.Sprintf("the file ends at byte %d", s.facts.size)
		if written := w.pair.recorded.Lengths[s.journal]; written > 0 {
			f.Detail += fmt.Sprintf(" of %d", written)
		}
		if st.junk.length > 0 || w.plan.hasHead() && w.pair.first == w.plan.head.Pair.First {
			f.Cause = Truncated
		}
	case st.junk.length > 0:
		f.Cause, f.Detail = Modified, fmt.Sprintf("%d bytes here have no valid record header", st.junk.length)
	}
	return f
}

func (w *walker) reportLoss(s *segment) {
	if s.loss != nil {
		w.report(*s.loss)
		s.loss = nil
	}
}

// reportJunk reports junk that stands in for no lost record.
func (w *walker) reportJunk(s *segment, st *stretch) {
	j := st.junk
	if j.length == 0 || j.blamed {
		return
	}
	st.junk.blamed = true
	f := Finding{
		Cause: Inserted, Sequence: w.placeAfter(st.before), File: s.name.Path(), Offset: j.offset,
		Detail: fmt.Sprintf("%d bytes here are no record of this log", j.length),
	}
	if j.suspected.From != 0 {
		f.Cause, f.Sequence, f.Through = Modified, j.suspected.From, j.suspected.Through
	}
	if j.foreign != 0 {
		f.Cause = Foreign
		if j.foreign > f.Sequence && j.foreign <= w.next {
			f.Sequence = j.foreign
		}
	}
	w.report(f)
}

// checkPlace settles what came before a record that is about to be taken, and
// whether the record stands where it was written.
func (w *walker) checkPlace(s *segment) {
	st := s.active
	w.reportLoss(s)
	w.reportJunk(s, st)
	st.firstTaken = cmp.Or(st.firstTaken, w.next)
	f := Finding{Cause: Reordered, Sequence: w.next, Through: w.next, File: s.name.Path(), Offset: st.offset}
	switch {
	case s.record.Kind().Journal() != s.journal:
		f.Detail = "this record belongs in the other journal"
	case st.offset < s.takenOffset:
		f.Sequence = s.takenStretch.firstTaken
		f.Detail = fmt.Sprintf("record %d stands here, before record %d", w.next, s.taken)
	default:
		return
	}
	w.report(f)
}

// finishPair accounts for the records that the pair still owes, and for every
// byte of its files that was not taken.
func (w *walker) finishPair(owed uint64, final bool) {
	if w.next <= owed && !final && w.sealed && w.pair.recorded.First == 0 && w.next > w.pair.first {
		// The pair ended as pairs do, and nothing names the one after it.
		for _, j := range chain.Journals {
			w.report(Finding{Cause: Missing, Sequence: w.next, Through: owed, File: chain.SegmentID{Journal: j, First: w.next}.Path(), Detail: "the file is gone"})
		}
		w.next = owed + 1
		w.queue.ChainTo(chain.Digest{})
	} else if w.next <= owed {
		w.skipGap(owed)
	}
	for _, s := range w.segments {
		w.reportLoss(s)
		for _, st := range s.stretches {
			// Past the last record of a journal that may be live lies its tail.
			if !final || w.plan.end == 0 || st.offset < s.takenEnd {
				w.dropRecords(s, st, chain.MaxSequence+1)
				w.reportJunk(s, st)
			}
		}
		w.checkFile(s)
	}
}

// checkFile reports what is wrong with a file apart from its records.
func (w *walker) checkFile(s *segment) {
	f := Finding{Cause: BadHeader, Sequence: w.pair.first, File: s.name.Path()}
	switch facts := s.facts; {
	case s.blamed && (facts == nil || facts.size < chain.SegmentHeaderBytes || !facts.partOf(s.log) && facts.headerErr == nil):
		return // the lost records say it all
	case w.plan.hasHead() && w.pair.first > w.plan.head.Size && w.next <= w.pair.first:
		if facts == nil {
			return
		}
		f.Cause, f.Detail = Inserted, "this file begins after the journal's end"
	case facts == nil:
		f.Cause, f.Detail = Missing, "the file is gone"
	case facts.headerErr != nil:
		f.Detail = facts.headerErr.Error()
		if facts.partOf(s.log) {
			f.Sequence = max(facts.record.Sequence, f.Sequence)
		}
	case facts.header.Log != s.log:
		f.Cause, f.Detail = Foreign, "the file's header is another log's"
	case facts.size > chain.MaxSegmentBytes:
		f.Cause, f.Sequence, f.Offset = Inserted, w.next, chain.MaxSegmentBytes
		f.Detail = fmt.Sprintf("the file is larger than the limit of %d bytes", chain.MaxSegmentBytes)
	default:
		return
	}
	w.report(f)
}
