package timestamp

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/spoor-audit/spoor/chain"
)

// Bounds compares the times that a journal's records claim with its stamps. It
// keeps one claim for each stamp, however many records there are.
type Bounds struct {
	spans []span // by size
}

// A span is the records that a stamp covers, and the one before it does not.
type span struct {
	Stamp
	latest   int64 // the latest time that one of them claims
	sequence uint64
}

// NewBounds takes checked stamps, in any order.
func NewBounds(stamps ...Stamp) *Bounds {
	b := &Bounds{}
	for _, stamp := range stamps {
		b.spans = append(b.spans, span{Stamp: stamp})
	}
	slices.SortFunc(b.spans, func(x, y span) int { return cmp.Or(cmp.Compare(x.Size, y.Size), x.Time.Compare(y.Time)) })
	b.spans = slices.CompactFunc(b.spans, func(x, y span) bool { return x.Size == y.Size })
	return b
}

// Observe takes a record's claim.
func (b *Bounds) Observe(r chain.Record) {
	sequence := r.Sequence()
	i := sort.Search(len(b.spans), func(i int) bool { return b.spans[i].Size >= sequence })
	if i < len(b.spans) && r.Time() > b.spans[i].latest {
		b.spans[i].latest = r.Time()
		b.spans[i].sequence = sequence
	}
}

// Judge returns the largest stamp among those within the first proven records,
// or one of size 0. Its notes tell of records that claim a later time than some
// stamp over them allows.
func (b *Bounds) Judge(proven uint64) (newest Stamp, notes []string) {
	var earliest Stamp
	for _, s := range slices.Backward(b.spans) {
		if s.Size > proven {
			continue
		}
		if newest.Size == 0 {
			newest = s.Stamp
		}
		if earliest.Size == 0 || s.Time.Before(earliest.Time) {
			earliest = s.Stamp
		}
		if claim := time.Unix(0, s.latest).UTC(); s.sequence > 0 && earliest.refutes(claim) {
			notes = append(notes, fmt.Sprintf("record %d claims the time %s, but existed by %s: the writer's clock was ahead, or it lied",
				s.sequence, claim.Format(time.RFC3339), earliest.Time.Format(time.RFC3339)))
		}
	}
	slices.Reverse(notes)
	if len(notes) > maxClaimNotes {
		more := fmt.Sprintf("records under %d more timestamps claim a later time too", len(notes)-maxClaimNotes)
		notes = append(notes[:maxClaimNotes], more)
	}
	return newest, notes
}

const (
	maxClaimNotes = 3
	// tolerance covers a token that drops the fraction of its second, and a
	// writer's clock that is as good as NTP makes it.
	tolerance = 2 * time.Second
)

func (s Stamp) refutes(claim time.Time) bool {
	return claim.After(s.Time.Add(s.Accuracy).Add(tolerance))
}
