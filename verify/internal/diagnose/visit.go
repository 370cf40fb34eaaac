package diagnose

import "github.com/spoor-audit/spoor/chain"

// A revisit compares this reading with the strict pass's, as far as the caller was
// shown that one. The files may have changed in between, and what is proven
// here must not lend its credit to other records that the caller holds.
type revisit struct {
	at   chain.Position // the end of the unbroken chain from record 1
	same uint64         // both readings agree through this sequence
}

func (j *judge) visit(e *Entry) error {
	if j.request.Visit == nil {
		return nil
	}
	sequence := e.Record.Sequence()
	if sequence > j.request.Visited.Size {
		return j.request.Visit(e)
	}
	if v := &j.revisit; e.Linked && e.Previous == v.at.Digest {
		v.at = chain.Position{Size: sequence, Digest: e.Record.Digest()}
		if v.at.Digest == j.request.Visited.Digest || v.at.Digest == j.request.VisitedSeal.Digest {
			v.same = sequence
		}
	}
	return nil
}
