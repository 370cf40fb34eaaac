package views

import (
	"encoding/csv"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

// writeWait has a call that is queued at 09:00:50, sent at 09:00:57 and answered at 09:00:59.
func writeWait(t *testing.T) *script.Journal {
	j, request := script.New(t, 0), script.Request("status", "a")
	j.Pass(50 * time.Second)
	s := j.ConnectIn("/src/billing", "ses_a", "/usr/bin/editor", "editor")
	s.Record(event.Event{Type: event.Queued, Operation: "op_a", Request: request})
	s.Approve("status")
	j.Pass(2800 * time.Millisecond)
	s.Intend("op_a", request)
	j.Pass(2 * time.Second)
	s.Complete("op_a", "{}")
	j.Pass(time.Minute)
	s.End("idle")
	j.Close()
	return j
}

func TestACallStandsAfterItsApproval(t *testing.T) {
	t.Parallel()
	j := writeWait(t)
	expectRows(t, view(t, j, 0, "timeline", "--json"), "type time sent finished",
		"session-start 2026-03-03T09:00:50Z", "session-approval 2026-03-03T09:00:54.2Z",
		"operation 2026-03-03T09:00:50Z 2026-03-03T09:00:57Z 2026-03-03T09:00:59Z", "session-end 2026-03-03T09:01:59Z")
	expectText(t, view(t, j, 0, "timeline").Stdout, "in /src/billing", "10:00:54 ses_a approval", "10:00:57 ses_a completed",
		"asked 10:00:50.000, waited 7.0 s, sent 10:00:57.000, finished 10:00:59.000", "approved for the session by dev")
	expectText(t, view(t, j, 0, "actions").Stdout, "WAITED", "DECIDED BY", "7.0 s 25 ms dev")
	expectText(t, view(t, j, 0, "sessions").Stdout, "DECIDED BY", "DIRECTORY", "approved dev", "/src/billing")
	for _, name := range []string{"sessions", "actions", "timeline"} {
		rows := must.Get(csv.NewReader(strings.NewReader(view(t, j, 0, name, "--format", "csv", "--action", "status").Stdout)).ReadAll())
		columns := map[string]string{}
		for i, title := range rows[0] {
			columns[title] = rows[1][i]
		}
		if !strings.HasPrefix(columns["decided_by"], "dev (pid 77") || columns["directory"] != "/src/billing" || columns["origin"] != "laptop.example/spoor" {
			t.Errorf("%s has %v", name, columns)
		}
	}
}

func TestAPeriodKeepsACallThatReachesIntoIt(t *testing.T) {
	t.Parallel()
	j := writeWait(t)
	for period, want := range map[string]string{
		"--since 2026-03-03T09:00:54Z":                              "op_a",
		"--since 2026-03-03T09:00:59Z":                              "op_a",
		"--until 2026-03-03T09:00:51Z":                              "op_a",
		"--since 2026-03-03T09:00:52Z --until 2026-03-03T09:00:53Z": "op_a",
		"--since 2026-03-03T09:01:00Z":                              "",
		"--until 2026-03-03T09:00:49Z":                              "",
	} {
		expectRows(t, view(t, j, 0, append([]string{"actions", "--json"}, strings.Fields(period)...)...), "operation_id", strings.Fields(want)...)
	}
}

func TestWhatWasNeverSentHasNoTimeOfSending(t *testing.T) {
	t.Parallel()
	out := view(t, script.WriteDay(t).Journal, 0, "actions", "--json", "--state", "denied,failed,queued,indeterminate")
	expectRows(t, out, "state sent finished",
		"denied 2026-03-03T09:01:04.2Z", "failed 2026-03-03T09:02:04.2Z", "queued", "indeterminate 2026-03-03T10:02:08.4Z")
	expectText(t, out.Stdout, `"sent":null,"finished":"`, `"sent":null,"finished":"`, `"sent":null,"finished":null`, `Z","finished":null`)
}

func TestWritesAndErrorStatuses(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	call := func(action, method string, readOnly *bool, status int) {
		s.Intend(action, &event.Request{Action: action, Method: method, ReadOnly: readOnly})
		s.Record(event.Event{Type: event.Outcome, Operation: action, Result: &event.Result{State: event.StateCompleted, Status: &status}})
	}
	call("query", "POST", new(true), 200)
	call("trigger", "GET", new(false), 503)
	call("uptime", "ssh", new(true), 0)
	// Release 1 did not record the catalog's word.
	call("old_read", "GET", nil, 200)
	call("old_write", "DELETE", nil, 204)
	call("old_command", "ssh", nil, 1)
	j.Close()
	expectRows(t, view(t, j, 0, "actions", "--json", "--writes"), "action writes", "trigger true", "old_write true", "old_command true")
	expectText(t, view(t, j, 0, "timeline").Stdout, "answers: 4 with success, 2 with an error status: 503 (1), exit 1 (1)",
		"writes: 3 let through: old_command (1), old_write (1), trigger (1)")
}
