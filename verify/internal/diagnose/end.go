package diagnose

import (
	"fmt"

	"github.com/spoor-audit/spoor/chain"
)

// checkHead runs when the record that the head names has been settled.
func (j *judge) checkHead() {
	head := j.plan.head
	if j.checkpoints.known() {
		j.result.Root = j.checkpoints.tree.Root()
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
		j.symptom(j.headFinding("the head is closed, but the last record is no seal"))
	case !unsealed && head.Digest != j.digest:
		j.symptom(j.headFinding("the head names another last record"))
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
		j.disprove(Range{From: f.Sequence, Through: chain.MaxSequence})
	case p.end == 0:
		j.symptom(Finding{Cause: Inserted, Sequence: p.head.Size + 1, File: chain.HeadPath, Detail: "there are files or bytes past the head that no writer leaves"})
	case j.result.Last != p.end:
		j.symptom(j.headFinding("the journal is shorter than it was a moment ago"))
	}
	if j.atHead != p.head.Pair {
		j.symptom(j.headFinding("the segments do not have the lengths that the head records"))
	}
}
