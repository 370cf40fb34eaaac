package views

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/script"
)

func TestRowsHaveThePromisedFields(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	for name, fields := range map[string]string{
		"sessions": "session_id,started,ended,end_reason,approval,capabilities,actions,verified,claimed",
		"actions":  "operation_id,session_id,sequence,time,action,credential,destination,method,args,approval,state,status,error,duration_ms",
	} {
		out := view(t, day.Journal, 0, name, "--json")
		expectText(t, out.Stderr, "chain: valid")
		rows := parseRows(t, out.Stdout)
		for _, r := range rows {
			for field := range strings.SplitSeq(fields, ",") {
				if _, ok := r[field]; !ok {
					t.Errorf("no %s in %v", field, r)
				}
			}
		}
		text := view(t, day.Journal, 0, name, "--format", "csv").Stdout
		records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		if err != nil || !strings.HasPrefix(text, fields+",") || len(records) != len(rows)+1 {
			t.Fatalf("%v for %d rows in:\n%s", err, len(rows), text)
		}
		for i, field := range records[0] {
			if want, ok := rows[0][field].(string); ok && records[1][i] != want {
				t.Errorf("%s is %q in CSV and %q in JSON", field, records[1][i], want)
			}
		}
	}
}

func TestSessions(t *testing.T) {
	t.Parallel()
	out := view(t, script.WriteDay(t).Journal, 0, "sessions", "--json")
	expectRows(t, out, "session_id started ended end_reason approval approval_waited_ms capabilities actions claimed proof",
		"ses_alpha 2026-03-03T09:00:00Z 2026-03-03T09:02:04.2Z violation approved 4200 [deploy status] 5 map[name:editor] proven",
		"ses_beta 2026-03-03T10:02:04.2Z broker-restart approved 4200 [restart] 2 map[name:editor] adopted",
		"ses_gamma 2026-03-03T08:03:08.4Z 2026-03-03T08:03:12.6Z disconnected approved 4200 [status] 1 map[name:editor] proven")
	expectText(t, out.Stdout, `"verified":{"pid":4242,"uid":1000,"executable":"/usr/bin/editor","sha256":"`, `"shim":{"pid":4243`)
}

func TestActions(t *testing.T) {
	t.Parallel()
	out := view(t, script.WriteDay(t).Journal, 0, "actions", "--json")
	expectRows(t, out, "operation_id action approval approval_waited_ms state status error duration_ms proof",
		"op_status status approved completed 200 25 proven",
		"op_denied delete none denied not-approved 0 proven",
		"op_deploy deploy approved 12000 completed 200 25 proven",
		"op_echo whoami approved completed 401 0 proven",
		"op_failed status approved failed dns 0 proven",
		"op_waiting deploy none queued proven",
		"op_restart restart approved indeterminate no-outcome adopted",
		"op_early status approved completed 200 25 proven")
	expectText(t, out.Stdout, `"args":{"id":9007199254740993}`)
}

func TestTimelineOfOneSession(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	out := view(t, day.Journal, 0, "timeline", "al")
	expectText(t, out.Stdout, "chain: valid", "session ses_alpha", "5 operations in 1 session",
		"credentials used: api.example.com-token (2)", "destinations: api.example.com (2), down.example.net (1), echo.example.net (1)",
		"secrets echoed: 1: echo.example.net", "replay attempts: 1", "denials: 1: not-approved",
		"TIME CET", "2026-03-03 10:00:00 connected verified: /usr/bin/editor, pid 4242", `claimed, not verified: "editor"`,
		"approved for the session after 4.2 s by dev", "actions: status, deploy",
		"completed status → 200 in 25 ms · GET https://api.example.com/v1/status", "change credential by dev", "rotated deploy-read",
		"denied delete → not-approved", "the approval does not cover it", "deploy → 200", "approved for the call after 12.0 s",
		"the service echoed a secret", "violation repeated-sequence", "ended violation")
	for _, elsewhere := range []string{"vault unlock", "restart", "first time", "clock", "PROOF"} {
		if strings.Contains(out.Stdout, elsewhere) {
			t.Errorf("%q is no part of this session:\n%s", elsewhere, out.Stdout)
		}
	}
	expectText(t, view(t, day.Journal, 0, "timeline", "--session", "ses_beta", "--utc").Stdout,
		"indeterminate: 1", "unclean stops: 1", "TIME UTC", "10:02:08 queued", "it never ran", "adopted", "indeterminate restart", "it may have run",
		"unclean stop", "no end", "ended with the broker", "adopted: taken over after a crash")
}

func TestTimelineOfAllSessions(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	out := view(t, day.Journal, 0, "timeline", "--json")
	expectRows(t, out, "type session_id operation_id approval flags",
		"broker-start", "vault-unlock", "session-start ses_alpha [new-executable]", "session-approval ses_alpha approved",
		"operation ses_alpha op_status approved", "change", "operation ses_alpha op_denied none [denied]", "operation ses_alpha op_deploy approved",
		"operation ses_alpha op_echo approved [secret-echoed]", "operation ses_alpha op_failed approved", "violation ses_alpha [replay]", "session-end ses_alpha",
		"session-start ses_beta", "session-approval ses_beta approved", "operation ses_beta op_waiting none", "operation ses_beta op_restart approved [indeterminate]",
		"adoption [unclean-stop]", "no-end ses_beta [no-end]", "broker-start", "clock-step [clock-step]",
		"session-start ses_gamma [new-executable]", "session-approval ses_gamma approved", "operation ses_gamma op_early approved", "session-end ses_gamma", "broker-stop")
	expectText(t, out.Stderr, "chain: valid", "unclean stops: 1", "clock steps: 1", "new executables: 2: /tmp/unknown")

	// An executable that ran before the period is not new in it.
	expectRows(t, view(t, day.Journal, 0, "timeline", "--json", "--since", "2026-03-03 11:02", "--until", "2026-03-03 11:02:04"), "type flags", "session-start")
}

func TestOpenSessionSaysSo(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Connect("ses_live", "/usr/bin/editor", "editor").Intend("op_running", script.Request("status", "api.example.com"))
	j.Seal()
	expectRows(t, view(t, j, 0, "sessions", "--json", "--since", "1m"), "ended end_reason proof", "no-end-recorded proven")
	expectText(t, view(t, j, 0, "timeline").Stdout, "indeterminate status", "no end is recorded")
}

func TestFilters(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	for flags, want := range map[string]string{
		"--state denied,FAILED":                      "op_denied op_failed",
		"--action status --session ses_a":            "op_status op_failed",
		"--action de* --action whoami":               "op_denied op_deploy op_echo op_waiting",
		"--credential echo.example.net-token":        "op_echo",
		"--destination EXAMPLE.net":                  "op_echo op_failed",
		"--since 2026-03-03T10:00:00Z":               "op_waiting op_restart",
		"--until 2026-03-03T09:00:04Z":               "op_status op_early", // the second follows a clock step
		"--until 2026-03-03T09:30":                   "op_early",
		"--until 2026-03-03T09:30 --utc --session a": "op_status op_denied op_deploy op_echo op_failed",
		"--until 2026-03-03 --state queued":          "op_waiting",
		"--since 2026-03-04":                         "",
	} {
		t.Run(flags, func(t *testing.T) {
			expectRows(t, view(t, day.Journal, 0, append([]string{"actions", "--json"}, strings.Fields(flags)...)...), "operation_id", strings.Fields(want)...)
		})
	}
	expectRows(t, view(t, day.Journal, 0, "sessions", "--json", "--action", "status"), "session_id actions", "ses_alpha 5", "ses_gamma 1")
	expectRows(t, view(t, day.Journal, 0, "sessions", "--json", "--since", "2026-03-03T09:01:30Z", "--until", "2026-03-03T09:01:40Z"), "session_id", "ses_alpha")
	expectRows(t, view(t, day.Journal, 0, "timeline", "--json", "--state", "indeterminate"), "operation_id", "op_restart")
	expectText(t, view(t, day.Journal, 0, "actions", "--action", "nothing").Stdout, "only: action nothing", "no operations to show")
}

func TestAWholeIDIsNotAmbiguous(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Connect("ses_1", "/a", "a").End("idle")
	j.Connect("ses_10", "/b", "b").End("idle")
	j.Close()
	expectRows(t, view(t, j, 0, "sessions", "--json", "--session", "ses_1"), "session_id", "ses_1")
}

func TestShow(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	ref := parseRows(t, view(t, day.Journal, 0, "actions", "--json").Stdout)[0]["body_ref"].(string)
	if want := fmt.Sprint("activity:", day.Outcome); ref != want {
		t.Fatalf("body_ref is %s, want %s", ref, want)
	}
	expectText(t, view(t, day.Journal, 0, "show", ref).Stdout, "chain: valid", "10:00:04.200 CET", "proof: proven", "session: ses_alpha",
		"type: outcome", `response: { "state": "healthy", "id": 9007199254740993 }`)
	expectText(t, view(t, day.Journal, 0, "show", fmt.Sprint(day.Outcome), "--json").Stdout, `"body":{"state":"healthy","id":9007199254740993}`)
	expectText(t, view(t, day.Journal, 0, "show", ref, "--format", "csv").Stdout, "sequence,time", `""state"":""healthy""`)
	expectRows(t, view(t, day.Journal, 0, "show", "op_st", "--json"), "sequence", fmt.Sprint(day.Intent), fmt.Sprint(day.Outcome))
	// A clear record needs no identity.
	expectText(t, run(t, 0, "show", "1", "--journal", string(day.Home)).Stdout, "begins the log laptop.example/spoor")
}

func TestOutputFile(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	for name, want := range map[string]string{"a.txt": "records: ", "a.CSV": "type,", "a.jsonl": "{", "a.html": "<!DOCTYPE html>"} {
		path := filepath.Join(t.TempDir(), name)
		out := view(t, day.Journal, 0, "timeline", "-o", path)
		expectText(t, out.Stderr, "chain: valid")
		content, err := os.ReadFile(path)
		if err != nil || out.Stdout != "" || !strings.HasPrefix(string(content), want) {
			t.Errorf("%s (%v) has %.40q, and stdout %q", name, err, content, out.Stdout)
		}
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s is not private: %v", name, err)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	for args, want := range map[string]string{
		"timeline ses_":                           "begins the ids of 3 sessions hint: type more of it, as in ses_alpha, ses_beta, ses_gamma",
		"timeline nobody":                         `no session's id begins with "nobody"`,
		"timeline ses_a --session ses_b":          "one session",
		"timeline --follow --format html":         "--follow",
		"actions --format html":                   "it has table, json, csv",
		"actions --json --format csv":             "contradict",
		"actions --state done":                    "the states are completed",
		"actions --since soon":                    "not a time",
		"actions --since 1h --until 2h":           "later than",
		"actions --session=":                      "--session is empty",
		"actions --action=":                       "--action is empty",
		"actions --trust=":                        "--trust is empty",
		"actions -o " + day.Home.Journal() + "/x": "would write into the evidence",
		"show 0":         "count from 1",
		"show 9999":      "no record 9999",
		"show op_d":      "begins the ids of 2 operations",
		"show ses_alpha": "is a session",
	} {
		out := view(t, day.Journal, 2, strings.Fields(args)...)
		if expectText(t, out.Stderr, want); out.Stdout != "" {
			t.Errorf("%s printed %q", args, out.Stdout)
		}
	}
}
