package report

import (
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/hint"
)

// Limits of a report, above which a browser would struggle.
const (
	maxRows      = 300_000
	maxTextBytes = 256 << 20
	// sampleRows is how many rows are enough to tell how many there will be.
	sampleRows = 10_000
)

// checkRoom refuses another row if the report is full, or plainly will be.
func (r *Report) checkRoom() error {
	const advice = "narrow it with --since, --until or --session, or use --format json"
	if len(r.rows) == maxRows || r.textBytes > maxTextBytes {
		full := time.UnixMilli(r.rows[len(r.rows)-1][1]).UTC().Format(time.RFC3339)
		return hint.With(fmt.Errorf("a report holds at most %d rows and %d MiB of text, and this one is full at %s", maxRows, maxTextBytes>>20, full), advice)
	}
	if !r.toTheEnd || len(r.rows) == 0 || len(r.rows)%sampleRows != 0 {
		return nil
	}
	// The margin spares a report that may yet fit.
	if expected := r.expectedRows(); expected > maxRows+maxRows/10 {
		return hint.With(fmt.Errorf("a report holds at most %d rows, and this one would have about %d", maxRows, expected/sampleRows*sampleRows), advice)
	}
	return nil
}

// expectedRows takes the records that are left to give as many rows as those so
// far. It counts on no more than one row for two records, which a call has, so
// that a flood of refusals at the start does not speak for the rest.
func (r *Report) expectedRows() int {
	var read, left float64
	for _, l := range r.logs {
		if len(l.anchors) > 0 {
			first, last := float64(l.anchors[0].sequence), float64(l.anchors[len(l.anchors)-1].sequence)
			read += last - first
			left += min(float64(l.verdict.Last)-last, float64(l.verdict.Records))
		}
	}
	return len(r.rows) + int(left*min(float64(len(r.rows))/max(read, 1), 0.5))
}
