package timeline

import (
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/verify"
)

// A Proof says what vouches for a row.
type Proof string

// The proofs, from best to worst.
const (
	Proven   Proof = "proven"
	Adopted  Proof = "adopted"
	Unproven Proof = "unproven"
)

// A Mark is the verdict on the weakest of a row's records.
type Mark struct {
	Proof Proof `json:"proof"`
	// Covered says whether a stored checkpoint covers the row. It is nil if no
	// store was consulted.
	Covered *bool `json:"covered,omitempty"`
}

var yes, no = true, false

// weaken lowers m to other where that is worse.
func (m *Mark) weaken(other Mark) {
	if m.Proof == "" || m.Proof == Proven || other.Proof == Unproven {
		m.Proof = other.Proof
	}
	if m.Covered == nil || *m.Covered {
		m.Covered = other.Covered
	}
}

// mayInform reports whether a row with another mark can repeat what this record
// says, without lending it more trust than it has.
func (m Mark) mayInform(row Mark) bool {
	return m.Proof == Proven || m.Proof == row.Proof || row.Proof == Unproven
}

// A marker marks records by the verifier's result.
type marker struct {
	result   *verify.Result
	compared bool   // with checkpoints
	covered  uint64 // the size of the largest that matched
}

func newMarker(v *evidence.Verdict) marker {
	return marker{v.Result, len(v.Stores) > 0 || v.Source.Bundle, v.Covered}
}

func (m marker) mark(sequence uint64) Mark {
	if !m.result.IsProven(sequence) {
		return m.unproven()
	}
	mark := Mark{Proof: Proven}
	if m.result.IsAdopted(sequence) {
		mark.Proof = Adopted
	}
	if m.compared && sequence <= m.covered {
		mark.Covered = &yes
	} else if m.compared {
		mark.Covered = &no
	}
	return mark
}

func (m marker) unproven() Mark {
	if m.compared {
		return Mark{Unproven, &no}
	}
	return Mark{Proof: Unproven}
}

// anyonesWork reports whether it took no key to write a record: it was past the
// head at a crash, or still is. Such a record casts no doubt on any other.
func (m marker) anyonesWork(sequence uint64) bool {
	head := m.result.Head.Size // 0 in a bundle, or if the head is lost
	return m.result.IsAdopted(sequence) || head > 0 && sequence > head && !m.result.IsProven(sequence)
}

// adoptionNote says as much of an adoption record as the verifier believes.
func (m marker) adoptionNote(sequence uint64, claim chain.Adoption) any {
	if m.anyonesWork(sequence) {
		return DoubtfulAdoption{}
	}
	if !m.result.IsAdopted(sequence - 1) {
		claim.HeadSize = sequence - 1 // a seal covered them all
	}
	return claim
}

// lostAfter reports whether records after sequence may be gone.
func (m marker) lostAfter(sequence uint64) bool {
	return m.result.Omitted > 0 || slices.ContainsFunc(m.result.Findings, func(f verify.Finding) bool {
		return f.Through > sequence && f.Cause != verify.BadCheckpoint
	})
}
