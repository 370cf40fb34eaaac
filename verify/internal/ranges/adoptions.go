package ranges

import "slices"

// Adoptions works out which records were adopted. It takes no key to append an
// adoption record after a crash, so none is taken at its word:
//
//   - it reaches back no further than the last seal;
//   - one that is itself adopted, or that nothing vouches for, says nothing.
//
// The next writer always names forged records in an adoption of its own before
// a head covers them, so the last one that is vouched for is a true one.
type Adoptions struct {
	settled []Range
	seal    uint64  // the last seal before the claims
	claims  []Range // each ends right before its adoption record
}

// Add takes the adoption record at sequence, and the last seal before it.
func (a *Adoptions) Add(sequence, headSize, lastSeal uint64) {
	if lastSeal != a.seal {
		a.settled = a.Ranges(lastSeal)
		a.seal = lastSeal
		a.claims = a.claims[:0]
	}
	claim := Range{From: max(headSize, lastSeal) + 1, Through: sequence - 1}
	if len(a.claims) == Max {
		// Err by covering too much.
		claim.From = min(claim.From, a.claims[Max-1].From)
		a.claims = a.claims[:Max-1]
	}
	a.claims = append(a.claims, claim)
}

// Ranges returns the adopted records, given the last one that anything vouches
// for. Call it once, after the last Add.
func (a *Adoptions) Ranges(vouched uint64) []Range {
	var believed []Range
	for _, claim := range slices.Backward(a.claims) {
		if claim.Through < vouched {
			believed = append(believed, claim)
			vouched = claim.From - 1
		}
	}
	list := a.settled
	for _, claim := range slices.Backward(believed) {
		list = Extend(list, claim, true)
	}
	return list
}
