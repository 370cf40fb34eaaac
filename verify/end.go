package verify

import (
	"fmt"

	"github.com/spoor-audit/spoor/chain"
)

// checkHead runs when the record that the head names has been settled.
func (j *judge) checkHead() {
	head := j.plan.head
	if j.ledger.known() {
		j.result.Root = j.ledger.tree.Root()
	}
	unsealed := j.span.first <= head.Size
	switch signed := head.SignedBy(j.keys.key); {
	case j.rewriting || j.span.inDoubt(head.Size) || !signed && j.keys.doubtful:
		// The damage that is to blame has been reported.
	case !signed:
		if unsealed {
			j.reportRewrite(head.Size, "the head at its end is not signed by the key in force")
		}
		j.report(j.headFinding("the head is not signed by the key in force"))
	case head.Closed && unsealed:
		j.odd(j.headFinding("the head is closed, but the last record is no seal"))
	case !unsealed && head.Digest != j.digest:
		j.odd(j.headFinding("the head names another last record"))
	case unsealed:
		j.vouch(head.Digest, head.Span, head.Size, head.Size, "the head")
	}
}

func (j *judge) headFinding(detail string) Finding {
	return Finding{Cause: BadHead, Sequence: j.span.first, Through: j.result.Last, File: chain.HeadPath, Detail: detail}
}

// checkEnd compares where the journal ended with where the head says it does.
func (j *judge) checkEnd() {
	p := j.plan
	switch {
	case !p.hasHead():
		j.report(j.headFinding(p.headProblem))
		return
	case p.end == 0 && j.pastHead != nil:
		f := *j.pastHead
		f.Sequence, f.Through = p.head.Size+1, j.result.Last
		f.Detail = fmt.Sprintf("the head ends the journal at record %d", p.head.Size)
		if j.lastSeal > p.head.Size {
			f.Cause, f.File, f.Offset = BadHead, chain.HeadPath, 0
			f.Detail = fmt.Sprintf("the head covers %d records, but record %d is a seal, so an older head was put back", p.head.Size, j.lastSeal)
		}
		j.report(f)
		j.disprove(Range{f.Sequence, chain.MaxSequence})
	case p.end == 0:
		j.odd(Finding{Cause: Inserted, Sequence: p.head.Size + 1, File: chain.HeadPath, Detail: "there are files or bytes past the head that no writer leaves"})
	case j.result.Last != p.end:
		j.odd(j.headFinding("the journal is shorter than it was a moment ago"))
	}
	if j.atHead != p.head.Pair {
		j.odd(j.headFinding("the segments do not have the lengths that the head records"))
	}
}

// noteTail says what is accepted although nothing vouches for it.
func (j *judge) noteTail() {
	r, p := j.result, j.plan
	for i, adopted := range r.Adopted {
		if i == maxNotes {
			r.note("%d more ranges were adopted", len(r.Adopted)-i)
			break
		}
		r.note("records %d to %d were adopted after an unclean stop; nothing vouches for who wrote them", adopted.From, adopted.Through)
	}
	if !r.Valid() {
		return
	}
	if r.Last > p.head.Size && !r.IsProven(r.Last) {
		r.note("records %d to %d lie past the head, from a live or interrupted write; nothing vouches for them yet", p.head.Size+1, r.Last)
	}
	for _, rest := range p.tail.Rest {
		r.note("%d bytes at byte %d of %s are a live or interrupted write", rest.Length, rest.Offset, rest.Segment.Path())
	}
}
