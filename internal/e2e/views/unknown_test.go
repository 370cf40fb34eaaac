package views

import (
	"fmt"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

// The test writes this type as a later release would, and sp-audit does not know it.
var relayed = event.Declare("relayed-later", chain.Actions, "")

func TestAnUnknownActionEventIsShownWithItsOperation(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	relay := func(id string, request *event.Request) uint64 {
		return s.Record(event.Event{
			Type: relayed, Operation: id, Request: request,
			Approval: &event.Approval{Scope: event.ScopeCall, Decision: event.Denied},
			Result:   &event.Result{State: event.StateFailed, Status: new(404)},
		})
	}
	intent := s.Intend("op_whole", script.Request("status", "api.example.com"))
	within := relay("op_whole", script.Request("part", "other.example.com"))
	outcome := s.Complete("op_whole", "{}")
	s.Record(event.Event{Type: event.Queued, Operation: "op_queued", Request: script.Request("deploy", "api.example.com")})
	afterQueued := relay("op_queued", nil)
	first := relay("op_first", script.Request("push", "git.example.com"))
	alone := relay("", nil)
	s.End("disconnected")
	j.Close()

	expectRows(t, view(t, j, 0, "actions", "--json"), "operation_id action approval state status error unknown_records",
		fmt.Sprintf("op_whole status approved completed 200 [%d]", within),
		fmt.Sprintf("op_queued deploy none indeterminate no-outcome [%d]", afterQueued),
		fmt.Sprintf("op_first push none indeterminate no-outcome [%d]", first),
		fmt.Sprintf("none indeterminate no-outcome [%d]", alone))
	expectRows(t, view(t, j, 0, "actions", "--json", "--destination", "git.example"), "operation_id", "op_first")
	expectText(t, view(t, j, 0, "actions").Stdout, "op_whole status completed 200 unknown-event", "op_queued")
	expectText(t, view(t, j, 0, "actions", "--format", "csv").Stdout, "op_whole", "unknown-event", "op_queued")
	expectRows(t, view(t, j, 0, "sessions", "--json"), "approval actions", "none 4")

	expectRows(t, view(t, j, 0, "timeline", "--json"), "type flags", "session-start [new-executable]", "operation [unknown-event]",
		"operation [indeterminate unknown-event]", "operation [indeterminate unknown-event]", "operation [indeterminate unknown-event]", "session-end")
	remark := fmt.Sprint("does not know the type of event, which 'show' prints, at sequence ", within)
	expectText(t, view(t, j, 0, "timeline").Stdout, "unknown events: 4", "completed status → 200", remark, "indeterminate deploy", "it may have run")
	expectText(t, view(t, j, 0, "timeline", "--format", "html").Stdout, `data-flag="unknown-event"`, remark)

	expectRows(t, view(t, j, 0, "show", "op_whole", "--json"), "sequence", fmt.Sprint(intent), fmt.Sprint(within), fmt.Sprint(outcome))
	expectText(t, view(t, j, 0, "show", fmt.Sprint(within)).Stdout, "type: relayed-later", "does not know this type", "other.example.com")
}
