package report

import (
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
)

func TestTooManyRowsAreRefused(t *testing.T) {
	var r Report
	row := &timeline.Row{Type: string(event.Violation), Event: &event.Event{Detail: strings.Repeat("long ", maxValueBytes)}}
	if err := r.Add(row); err != nil || r.textBytes > 2*maxValueBytes {
		t.Fatalf("one row gave %v, and %d bytes of text", err, r.textBytes)
	}
	row.Event = nil
	for range maxRows - 1 {
		if err := r.Add(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := r.Add(row); err == nil || !strings.Contains(hint.Explain(err), "--since") {
		t.Errorf("one row too many gave %v", err)
	}
}
