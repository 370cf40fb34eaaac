package verify

import (
	"cmp"
	"io/fs"

	"github.com/spoor-audit/spoor/chain"
)

// A walker fills batches with records in sequence order. It trusts headers and
// checks no digest. What does not fit goes to disorder.go.
type walker struct {
	fsys       fs.FS
	plan       *plan
	junkBudget int64
	unread     error

	next     uint64       // the sequence that is due
	previous chain.Digest // what it should chain to
	sealKey  chain.SealKey
	sealed   bool // the last record was a seal

	// A batch ends at each of these sequences, where the judge needs a root.
	cuts []uint64

	batch    *batch              // nil once the run is cancelled
	exchange func(*batch) *batch // hands over a full batch for an empty one

	pair     *pairPlan
	segments [2]*segment
	split    bool
}

func newWalker(fsys fs.FS, p *plan, cuts []uint64) *walker {
	return &walker{fsys: fsys, plan: p, junkBudget: maxJunkBytes, unread: p.unread, next: p.first, cuts: cuts}
}

func (w *walker) walk() {
	for i := range w.plan.pairs {
		// The pair must hold the sequences up to owed, and may up to limit.
		owed, limit := w.plan.head.Size, cmp.Or(w.plan.end, chain.MaxSequence)
		if !w.plan.hasHead() {
			owed = 0
		}
		final := i+1 == len(w.plan.pairs)
		if !final {
			owed = w.plan.pairs[i+1].first - 1
			limit = owed
		}
		w.walkPair(&w.plan.pairs[i], owed, limit, final)
		if w.batch == nil {
			return
		}
	}
}

func (w *walker) walkPair(pair *pairPlan, owed, limit uint64, final bool) {
	w.pair, w.split = pair, false
	for _, j := range chain.Journals {
		w.segments[j] = w.open(j)
		if file := w.segments[j].file; file != nil {
			defer file.Close()
		}
	}
	sessions, actions := w.segments[chain.Sessions], w.segments[chain.Actions]
	for w.next <= limit && w.batch != nil && sessions.err == nil && actions.err == nil {
		s := actions
		if s.active.sequence != w.next || sessions.active.sequence == w.next && w.inRest(actions) {
			s = sessions
		}
		if s.active.sequence != w.next {
			if s = w.search(limit); s == nil {
				break
			}
		}
		w.take(s)
	}
	if w.batch == nil {
		return
	}
	if err := cmp.Or(sessions.err, actions.err); err != nil && (w.next <= limit || !final) {
		w.unread, w.next = cmp.Or(w.unread, err), max(w.next, owed+1)
	} else {
		w.finishPair(owed, final)
	}
	w.flush()
}

// inRest reports whether the segment's current record lies after the run.
func (w *walker) inRest(s *segment) bool {
	end := w.plan.tail.End.Pair
	return end.First == w.pair.first && s.active.offset >= end.Lengths[s.journal]
}

func (w *walker) open(j chain.Journal) *segment {
	s := &segment{name: chain.SegmentID{Journal: j, First: w.pair.first}, journal: j, facts: w.pair.files[j], log: w.plan.log, budget: &w.junkBudget}
	if s.facts != nil {
		s.name, s.err = s.facts.name, s.facts.unread
		if s.facts.size > 0 && s.err == nil {
			s.file, s.err = chain.OpenFile(w.fsys, s.name.Path())
		}
	}
	s.start(w.pair.first)
	return s
}

// take moves the segment's current record, which is the one due, to the batch.
func (w *walker) take(s *segment) {
	r, st := s.record, s.active
	if st.junk.length > 0 || s.loss != nil || st != s.takenStretch || r.Kind().Journal() != s.journal {
		w.checkPlace(s)
	}
	b := w.batch
	if len(b.places) == 0 {
		if b.data == nil {
			b.data = make([]byte, 0, min(w.plan.bytes, batchBytes)+4096)
		}
		b.sealKey = w.sealKey
		b.chainTo(w.previous)
	}
	b.add(r, s.journal, st.offset)
	if w.sealed = r.Kind() == chain.KindSeal; !r.Kind().IsEvent() {
		w.sealKey = keyAfter(r, w.sealKey)
	}
	s.taken, s.takenOffset, s.takenStretch = w.next, st.offset, st
	s.takenEnd = max(s.takenEnd, st.offset+int64(len(r)))
	s.advance()

	cut := false
	for len(w.cuts) > 0 && w.cuts[0] <= w.next {
		cut, w.cuts = true, w.cuts[1:]
	}
	w.next++
	if cut || len(b.data) >= batchBytes {
		w.flush()
	}
}

func (w *walker) flush() {
	b := w.batch
	if n := len(b.places); n > 0 {
		w.previous = b.record(&b.places[n-1]).Digest()
	}
	b.pair.First = w.pair.first
	for j, s := range w.segments {
		b.segments[j], b.pair.Lengths[j] = s.name, s.takenEnd
	}
	if w.batch = w.exchange(b); w.batch != nil {
		w.batch.reset()
	}
}
