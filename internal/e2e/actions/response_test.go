//go:build unix

package actions

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
)

func TestNoResponseSpoilsTheSessionOrItsRecord(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Serve()
	w.Unlock()
	agent := w.ApprovedAgent()
	states := map[string]string{
		"deep":           strings.Repeat("[", 9999) + strings.Repeat("]", 9999),
		"controls":       `"` + strings.Repeat(`\u0000\u2028\ud800`, 20000) + `"`,
		"invalid UTF-8":  "\"\xff\xfe\"",
		"a huge number":  "1e999",
		"a long integer": strings.Repeat("9", 5000),
	}
	for name, state := range states {
		w.Service.Handle(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"state":%s}`, state) })
		got, err := agent.Try(t.Context(), "status", harness.Args{"service": "worker"})
		if err != nil || got.State != event.StateCompleted || got.Reason != "" {
			t.Errorf("%s: got %s, %q, %.200v", name, got.State, got.Reason, err)
		}
	}
	if outcomes := w.Events().Of(event.Outcome); len(outcomes) != 1+len(states) {
		t.Errorf("the journal has %d outcomes", len(outcomes))
	}
}
