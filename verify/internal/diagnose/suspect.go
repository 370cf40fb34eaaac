package diagnose

import (
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify/internal/batch"
)

// A suspect is a record whose digest is not the one that its bytes give.
// Either the digest was hit or the rest, and the next record tells which.
type suspect struct {
	record   chain.Record
	finding  Finding
	computed chain.Digest
	shadowed bool // the digest before it is in doubt, so it may be intact
}

// examine handles a record that failed, or that follows a suspect or a gap.
// It sets e.Linked and e.Previous, and makes the record the suspect if it fails.
func (j *judge) examine(e *Entry) {
	r := e.Record
	afterGap := r.Sequence() != j.next
	before := j.suspect

	// Try the other digests that the record may have been chained to.
	if !e.Linked && before != nil && !afterGap && r.Follows(before.computed) {
		e.Previous, e.Linked = before.computed, true
	}
	if declared, ok := declaredPrevious(r); ok && !e.Linked && r.Follows(declared) {
		e.Previous, e.Linked = declared, true
	}

	if before != nil {
		if e.Linked && !afterGap {
			j.settle(e.Previous, true)
		} else {
			j.settle(before.record.Digest(), false)
		}
	}
	switch {
	case afterGap:
		j.bridgeGap(e)
	case !e.Linked:
		j.suspect = &suspect{
			record: slices.Clone(r), finding: locate(e, Modified, "its digest does not match its bytes"),
			computed: r.Hash(e.Previous), shadowed: before != nil,
		}
	}
}

// declaredPrevious returns the digest that a seal or segment record repeats.
func declaredPrevious(r chain.Record) (chain.Digest, bool) {
	switch r.Kind() {
	case chain.KindSeal:
		seal, err := chain.ParseSeal(r)
		return seal.Previous, err == nil
	case chain.KindSegment:
		start, err := chain.ParseSegmentStart(r)
		return start.Previous, err == nil
	}
	return chain.Digest{}, false
}

// settle gives the suspect its true digest, if confirmed, or a best guess.
func (j *judge) settle(digest chain.Digest, confirmed bool) {
	s, span := j.suspect, &j.span
	j.suspect = nil
	sequence := s.record.Sequence()
	j.disprove(Range{From: sequence, Through: sequence})
	j.hold(s.finding, s.shadowed && confirmed && digest == s.record.Digest())
	if !confirmed {
		span.uncertain, j.checkpoints.base = true, 0
	}

	isSeal := s.record.Kind() == chain.KindSeal
	if isSeal && s.record.SealedBy(j.keys.key) {
		j.checkSeal(s.record, true)
	} else {
		span.lastBreak = sequence
		j.salvage(s.record)
	}
	j.keep(digest, isSeal, sequence)
	j.grow(sequence)
}

// settleLastSuspect has only the head to tell the true digest by.
func (j *judge) settleLastSuspect() {
	if head := j.plan.head; j.plan.hasHead() && head.Size == j.suspect.record.Sequence() {
		j.settle(head.Digest, true)
	} else {
		j.settle(j.suspect.record.Digest(), false)
	}
}

// hold keeps a finding until the span's seal has been seen.
func (j *judge) hold(f Finding, shadowed bool) {
	list := &j.span.modified
	if shadowed {
		list = &j.span.shadowed
	}
	switch n := len(*list); {
	case n > 0 && (*list)[n-1].Through+1 == f.Sequence:
		(*list)[n-1].Through = f.Sequence
	case n < maxHeld:
		*list = append(*list, f)
	case !shadowed:
		j.add(f)
	}
}

// reportSuspects reports the held findings. The shadowed ones count only if
// the seal has confirmed the digests before them.
func (j *judge) reportSuspects(confirmed bool) {
	s := &j.span
	if confirmed {
		s.modified = append(s.modified, s.shadowed...)
	}
	for _, f := range s.modified {
		j.add(f)
	}
	s.modified, s.shadowed = nil, nil
}

// bridgeGap moves on to the record after lost ones, which the walker reports.
func (j *judge) bridgeGap(e *Entry) {
	last := e.Record.Sequence() - 1
	single := last == j.next
	j.disprove(Range{From: j.next, Through: last})
	j.span.lastBreak, j.span.uncertain, j.keys.doubtful = last, true, true
	if !e.Linked {
		// Without the digest before it, this record cannot be checked at all.
		j.span.lastBreak++
		j.disprove(Range{From: last + 1, Through: last + 1})
	}
	if !e.Linked || !single {
		j.checkpoints.base = 0
	}
	if e.Linked {
		j.keep(e.Previous, false, last)
		j.grow(last)
	}
}

// salvage takes the seal key from a record that could not be checked. If the
// key is right, later seals show at least that the rest hangs together.
func (j *judge) salvage(r chain.Record) {
	switch {
	case r.Kind() == chain.KindSeal:
		j.keys = keyChain{key: batch.KeyAfter(r, j.keys.key), doubtful: true}
	case r.Kind() == chain.KindOrigin && r.Sequence() == 1:
		// With no identity to hold it against, record 1 is its own anchor.
		j.keys = keyChain{key: batch.KeyAfter(r, j.keys.key), doubtful: true, anchored: j.request.Identity == nil}
	}
}
