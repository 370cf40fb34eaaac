package timeline

import (
	"cmp"
	"slices"
	"time"
)

// notices returns the rows that come from the verifying pass, not from a
// selected record: findings and clock steps, by sequence.
func (l *Log) notices(through uint64) []*Row {
	var rows []*Row
	for _, f := range l.Verdict.Findings {
		if l.selection.selector.spans(f.Sequence, f.Through) {
			rows = append(rows, &Row{Type: TypeDamage, Origin: l.Origin, Sequence: f.Sequence, Mark: l.marker.unproven(), Finding: &f})
		}
	}
	for _, step := range l.selection.steps {
		if step.sequence <= through && l.query.View == Timeline {
			rows = append(rows, &Row{
				Type: TypeClockStep, Origin: l.Origin, Sequence: step.sequence, Time: timeOf(step.time), Mark: l.marker.mark(step.sequence),
				Flags: []Flag{FlagClockStep}, Note: ClockStep(step.back), Digest: step.digest, Settled: step.sequence,
			})
		}
	}
	slices.SortStableFunc(rows, func(a, b *Row) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return rows
}

func timeOf(unixNano int64) time.Time { return time.Unix(0, unixNano).UTC() }
