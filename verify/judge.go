package verify

import (
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/chain"
)

// A judge sees every record in order, with the workers' results.
type judge struct {
	plan   *plan
	opts   Options
	result *Result
	ledger *ledger

	next    uint64       // the sequence that is due
	digest  chain.Digest // of the last record settled
	suspect *suspect     // a record that failed, until the next one tells why

	span      span
	keys      keyChain
	presumed  chain.SealKey // the key that the workers used
	lastSeal  uint64        // the last one that held
	rewriting bool          // a rewrite was reported, and no seal has held since

	vouched  []Range // digests that a seal or the head vouches for
	unproven []Range // records that are not as written, or not where written

	pair     chain.Pair // with its lengths after the last batch
	atHead   chain.Pair // the same, at the head's size
	pastHead *Finding   // locates the first record after the head
	// oddity is something that the writer never does, and that damage elsewhere
	// would cause. It becomes a finding if there is no other.
	oddity *Finding

	done  int64
	entry Entry
}

func newJudge(p *plan, opts Options) *judge {
	j := &judge{plan: p, opts: opts, result: p.result, ledger: newLedger(opts, p.first), next: p.first}
	j.span.begin(p.first)
	j.keys.doubtful = true
	return j
}

// cuts returns the sequences at which the judge needs the tree's root.
func (j *judge) cuts() []uint64 {
	cuts := append(j.ledger.sizes(), j.plan.head.Size)
	slices.Sort(cuts)
	return cuts
}

func (j *judge) batch(b *batch) error {
	for _, f := range b.findings {
		j.report(f)
	}
	j.result.Omitted += b.omitted
	if len(b.places) == 0 {
		return nil
	}
	// The workers' subtrees serve if the batch simply carries on.
	whole := b.unbroken && j.suspect == nil && b.record(&b.places[0]).Sequence() == j.next
	e := &j.entry
	for i := range b.places {
		p := &b.places[i]
		e.Record, e.Segment, e.Offset = b.record(p), b.segments[p.journal], int64(p.offset)
		e.Previous, e.Linked = b.previous(p), p.linked
		j.record(e, p, b.pair.First, whole)
		if j.opts.Visit != nil {
			if err := j.opts.Visit(e); err != nil {
				return err
			}
		}
	}
	if whole {
		for _, s := range b.subtrees {
			if j.ledger.known() {
				j.ledger.tree.Append(s.level, s.hash)
			}
		}
		j.reach(j.next - 1)
	}
	j.endBatch(b)
	return nil
}

func (j *judge) endBatch(b *batch) {
	j.pair = b.pair
	if r := j.result; j.next-1 <= j.plan.head.Size {
		if n := len(r.Pairs); n > 0 && r.Pairs[n-1].First == b.pair.First {
			r.Pairs = r.Pairs[:n-1]
		}
		r.Pairs, j.atHead = append(r.Pairs, b.pair), b.pair
	}
	if j.done += int64(len(b.data)); j.opts.Progress != nil {
		j.opts.Progress(min(j.done, j.plan.bytes), j.plan.bytes)
	}
}

func (j *judge) record(e *Entry, p *place, pairFirst uint64, whole bool) {
	r := e.Record
	sequence := r.Sequence()
	if j.result.Records++; j.result.Records == 1 {
		j.result.First = sequence
	}
	if sequence > j.plan.head.Size && j.pastHead == nil {
		j.pastHead = new(locate(e, Inserted, ""))
	}
	plain := r.Kind().IsEvent() && p.valid && sequence != pairFirst
	presumed := j.presumed
	if !r.Kind().IsEvent() {
		j.presumed = keyAfter(r, presumed)
	}

	if !whole && (!p.linked || j.suspect != nil || sequence != j.next) {
		j.diagnose(e)
	}
	j.result.Last, j.next = sequence, sequence+1
	if j.span.offset == 0 {
		j.span.segment, j.span.offset = e.Segment, e.Offset
	}
	j.ledger.oldest = min(j.ledger.oldest, r.Time())
	if j.suspect != nil {
		return
	}
	if !plain && e.Linked {
		j.structure(e, p, pairFirst, presumed)
	} else if !plain {
		j.salvage(r)
	}
	j.keep(r.Digest(), r.Kind() == chain.KindSeal, sequence)
	if !whole {
		j.grow(sequence)
	}
}

// keep settles the digest of a record.
func (j *judge) keep(digest chain.Digest, isSeal bool, sequence uint64) {
	j.digest = digest
	if isSeal {
		j.endSpan(sequence)
	} else {
		j.span.add(digest)
	}
}

// grow adds the settled digest to the tree.
func (j *judge) grow(sequence uint64) {
	if j.ledger.known() {
		j.ledger.tree.Append(0, j.digest)
	}
	j.reach(sequence)
}

func (j *judge) reach(size uint64) {
	j.ledger.reach(size)
	if j.plan.hasHead() && size == j.plan.head.Size {
		j.checkHead()
	}
}

// structure checks a linked record that is more than a plain event.
func (j *judge) structure(e *Entry, p *place, pairFirst uint64, presumed chain.SealKey) {
	r := e.Record
	if !p.valid {
		j.report(locate(e, Modified, "its fields do not suit a record of kind "+r.Kind().String()))
		j.salvage(r)
		return
	}
	if begins := r.Kind() == chain.KindOrigin || r.Kind() == chain.KindSegment; begins != (r.Sequence() == pairFirst) {
		j.odd(locate(e, Reordered, "a pair of segments begins at the wrong record"))
	}
	switch r.Kind() {
	case chain.KindOrigin:
		// The identity is that of the very record which anchors the keys.
		origin, _ := chain.ParseOrigin(r)
		j.result.setOrigin(origin, r.Digest())
		j.keys = keyChain{key: origin.SealKey, anchored: true}
	case chain.KindSegment:
		j.checkSegmentStart(e)
	case chain.KindSeal:
		signed := p.signed
		if presumed != j.keys.key {
			signed = r.SealedBy(j.keys.key)
		}
		j.checkSeal(r, signed)
	case chain.KindAdoption:
		adoption, _ := chain.ParseAdoption(r)
		j.result.Adopted = extend(j.result.Adopted, Range{adoption.HeadSize + 1, r.Sequence() - 1}, true)
	}
}

func (j *judge) checkSegmentStart(e *Entry) {
	start, _ := chain.ParseSegmentStart(e.Record)
	sequence := e.Record.Sequence()
	if sequence == j.plan.first {
		// The run starts here. Journal checks that a checkpoint vouches for it.
		j.keys = keyChain{key: start.SealKey, anchored: true}
	} else if start.Previous != j.digest || start.SealKey != j.keys.key || start.Tree != j.ledger.tree ||
		start.PreviousPair != j.pair || j.lastSeal != sequence-1 {
		j.odd(locate(e, Modified, "this segment record does not describe what precedes it"))
	}
	if j.keys.doubtful && start.SealKey != j.keys.key {
		j.keys = keyChain{key: start.SealKey}
	}
	if !j.ledger.known() {
		j.ledger.tree, j.ledger.base = start.Tree, sequence
	}
}

func locate(e *Entry, cause Cause, detail string) Finding {
	sequence := e.Record.Sequence()
	return Finding{Cause: cause, Sequence: sequence, Through: sequence, File: e.Segment.Path(), Offset: e.Offset, Detail: detail}
}

func (j *judge) report(f Finding) {
	j.result.Add(f)
	if f.Cause == Reordered || f.Cause == Rewritten || f.Cause == Modified && f.Through <= f.Sequence {
		j.disprove(Range{f.Sequence, max(f.Sequence, f.Through)})
	}
}

// disprove takes a range out of what is proven.
func (j *judge) disprove(r Range) {
	if n := len(j.unproven); n > 0 && r.From < j.unproven[n-1].From && n < maxRanges {
		j.unproven = append(j.unproven, r) // finish sorts them
	} else {
		j.unproven = extend(j.unproven, r, true)
	}
}

func (j *judge) odd(f Finding) {
	if j.oddity == nil {
		j.oddity = &f
	}
}

// finish closes the books. If a file was unread, an absence proves nothing.
func (j *judge) finish(unread bool) *Result {
	if j.suspect != nil {
		j.settleLastSuspect()
	}
	j.reportSuspects(false)
	r, p := j.result, j.plan
	r.Head = p.head

	size := r.Last
	if p.hasHead() {
		size = max(size, p.head.Size)
	}
	if unread {
		j.ledger.ahead, j.oddity = nil, nil
	} else {
		j.checkEnd()
	}
	j.ledger.finish(r, size)
	if fork := j.ledger.fork; fork != nil {
		j.disprove(Range{fork.Sequence, chain.MaxSequence})
	}
	j.checkIdentity()
	if j.oddity != nil && r.Valid() {
		j.report(*j.oddity)
	}

	r.Proven = subtract(merged(append(j.vouched, j.ledger.vouched...), false), merged(j.unproven, true))
	if len(r.Proven) == 0 || r.Proven[0].From != p.first {
		r.SealedThrough = 0
	} else {
		r.SealedThrough = min(r.SealedThrough, r.Proven[0].Through)
	}
	j.noteTail()
	return r
}

func (j *judge) checkIdentity() {
	want, r := j.opts.Identity, j.result
	if want == nil || r.Origin == "" || r.Origin == want.Origin && r.FirstDigest == want.FirstDigest {
		return
	}
	detail := fmt.Sprintf("this log is %q, not %q", r.Origin, want.Origin)
	if r.Origin == want.Origin {
		detail = fmt.Sprintf("this log calls itself %q, but has another first record than that log", r.Origin)
	}
	r.Add(Finding{Cause: Foreign, Sequence: 1, Through: r.Last, File: chain.SegmentID{First: 1}.Path(), Offset: chain.SegmentHeaderBytes, Detail: detail})
	j.disprove(Range{1, chain.MaxSequence})
}
