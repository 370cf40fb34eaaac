package report

import (
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
)

func TestTooManyRowsAreRefused(t *testing.T) {
	var r Report
	log := r.addLog("", evidence.None(nil))
	row := &timeline.Row{Type: string(event.Violation), Event: &event.Event{Detail: strings.Repeat("long ", maxValueBytes)}}
	if err := r.add(log, row); err != nil || r.textBytes > 2*maxValueBytes {
		t.Fatalf("one row gave %v, and %d bytes of text", err, r.textBytes)
	}
	row.Event = nil
	for range maxRows - 1 {
		if err := r.add(log, row); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.add(log, row); err == nil || !strings.Contains(hint.Explain(err), "--since") {
		t.Errorf("one row too many gave %v", err)
	}
}

func TestAReportThatCannotFitIsRefusedEarly(t *testing.T) {
	for name, c := range map[string]struct {
		records, recordsPerRow uint64
		filtered, refused      bool
	}{
		"a million records of calls": {1_000_000, 2, false, true},
		"the same, filtered":         {1_000_000, 2, true, false},
		"calls with a card each":     {1_000_000, 4, false, false},
		"refusals at the start":      {500_000, 1, false, false},
	} {
		v := evidence.None(nil)
		v.Records, v.Last = c.records, c.records
		r := Report{toTheEnd: !c.filtered}
		log := r.addLog("", v)
		var err error
		for i := range uint64(sampleRows + 1) {
			err = r.add(log, &timeline.Row{Sequence: i * c.recordsPerRow, Time: time.Unix(1, 0)})
		}
		if (err != nil) != c.refused || c.refused && !strings.Contains(err.Error(), "about 500000") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
