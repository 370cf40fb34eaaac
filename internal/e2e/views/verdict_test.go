package views

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

var everyViewAndFormat = []string{
	"sessions", "sessions --json", "sessions --format csv", "actions", "actions --json", "actions --format csv",
	"timeline", "timeline --json", "timeline --format csv", "timeline --format html",
}

func TestEveryViewReportsDamage(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	day.Edit(day.Outcome, script.Flip)
	for _, args := range append(everyViewAndFormat, "timeline ses_gamma", "actions --since 2030-01-01", "actions --follow", "show 3", "show 3 --json", "show op_early", "show 9999", "timeline nobody") {
		out := view(t, day.Journal, 1, strings.Fields(args)...)
		expectText(t, out.Stdout+out.Stderr, "chain: broken", fmt.Sprint("first broken sequence: ", day.Outcome))
	}
	other, _ := script.NewIdentity(t)
	for _, identity := range []string{other, "absent"} {
		expectText(t, run(t, 1, "actions", "--journal", string(day.Home), "--identity", identity).Stderr, "chain: broken", "identity")
	}
	expectText(t, view(t, day.Journal, 1, "show", fmt.Sprint(day.Outcome)).Stdout, "proof: unproven")
}

func TestAChangedOutcomeIsMarkedInPlace(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	day.Edit(day.Outcome, script.Flip)
	expectRows(t, view(t, day.Journal, 1, "actions", "--json", "--action", "status"), "operation_id state proof",
		"op_status indeterminate unproven", "op_failed failed proven", "op_early completed proven")
	expectRows(t, view(t, day.Journal, 1, "sessions", "--json"), "session_id proof", "ses_alpha unproven", "ses_beta adopted", "ses_gamma proven")
	modified := fmt.Sprintf("record %d: modified", day.Outcome)
	out := view(t, day.Journal, 1, "timeline")
	expectText(t, out.Stdout, "PROOF", "unproven", "indeterminate status", "DAMAGE "+modified, "UNREADABLE", "deploy → 200")
	expectText(t, out.Stderr, "1 unreadable record", "the evidence is damaged")
	expectText(t, view(t, day.Journal, 1, "actions", "--state", "failed").Stdout, "DAMAGE: "+modified, "op_failed")
}

func TestRemovedRecordsLeaveAGap(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	for _, sequence := range []uint64{day.Intent, day.QueuedIntent, day.QueuedIntent + 1, day.End} {
		day.Edit(sequence, script.Remove)
	}
	// An operation that was last seen in the queue may have run all the same.
	out := view(t, day.Journal, 1, "actions", "--json", "--session", "alpha")
	expectText(t, out.Stdout, `"op_status"`, `"action":""`, `"proof":"unproven"`, `"op_deploy"`, `"state":"indeterminate"`, `"proof":"unproven"`, `"op_denied"`)
	expectRows(t, view(t, day.Journal, 1, "sessions", "--json", "--session", "alpha"), "end_reason proof", "no-end-recorded unproven")
	expectText(t, view(t, day.Journal, 1, "timeline", "alpha").Stdout,
		"missing", "GAP", "1 record of this session", "(request unknown)", "2 records of this session", "may be among the lost records")
}

func TestALostKeyRecordIsReported(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	day.Edit(day.Intent-3, script.Remove)
	out := view(t, day.Journal, 1, "actions")
	expectText(t, out.Stdout, "key record is missing", "op_waiting")
	expectText(t, out.Stderr, "15 unreadable records")
}

func TestRowsPastTheHeadAreUnproven(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	s.Call("op_sealed", script.Request("status", "a"))
	j.Crash(func() { s.Call("op_late", script.Request("status", "a")) })
	expectRows(t, view(t, j, 0, "actions", "--json"), "operation_id proof", "op_sealed proven", "op_late unproven")
}

func TestStoreMarksCoveredRowsAndShowsARollback(t *testing.T) {
	t.Parallel()
	j, store := script.New(t, 0), t.TempDir()
	s := j.Connect("ses_a", "/a", "a")
	s.Call("op_covered", script.Request("status", "a"))
	s.Intend("op_astride", script.Request("status", "a"))
	j.Seal()
	run(t, 0, "export", string(j.Home), "--store", store)
	s.Complete("op_astride", "{}")
	j.Close()
	expectRows(t, view(t, j, 0, "actions", "--json", "--store", store), "operation_id proof covered", "op_covered proven true", "op_astride proven false")
	expectRows(t, view(t, j, 0, "actions", "--json"), "covered", "", "")
	expectText(t, view(t, j, 0, "actions", "--store", store).Stdout, "rollback: ruled out", "covered 2026", "proven 2026")
	// A store without checkpoints gives no verdict, and the rows all the same.
	expectRows(t, view(t, j, 3, "actions", "--json", "--store", t.TempDir()), "covered", "false", "false")

	old := j.Snapshot()
	j.Reopen()
	j.Connect("ses_erased", "/b", "b").End("idle")
	j.Close()
	run(t, 0, "export", string(j.Home), "--store", store)
	j.Restore(old)
	expectText(t, view(t, j, 1, "timeline", "--store", store).Stdout, "cause: rolled-back", "status → 200", "DAMAGE", "rolled-back")
}

func TestIdentities(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	outcome := j.Connect("ses_old", "/a", "a").Call("op_old", script.Request("status", "a")) + 1
	later, recipient := script.NewIdentity(t)
	if err := j.Recorder.SetRecipients([]age.Recipient{j.Recipient, recipient}); err != nil {
		t.Fatal(err)
	}
	j.Connect("ses_new", "/b", "b").Call("op_new", script.Request("status", "a"))
	j.Close()
	as := func(identity string, args ...string) []string {
		return append(args, "--home", string(j.Home), "--identity", identity)
	}

	out := run(t, 0, as(later, "actions", "--json")...)
	expectRows(t, out, "operation_id", "op_new")
	expectText(t, out.Stderr, "not shown: 3 records that this identity cannot open")
	expectText(t, run(t, 3, as(later, "timeline", "ses_old")...).Stderr, "wrong identity: it opens none of this session's records")
	expectText(t, run(t, 3, as(later, "show", fmt.Sprint(outcome))...).Stderr, "wrong identity")

	wrong, _ := script.NewIdentity(t)
	for _, args := range append(everyViewAndFormat, "actions --follow --json") {
		out := run(t, 3, as(wrong, strings.Fields(args)...)...)
		if expectText(t, out.Stderr, "wrong identity", "hint: give --identity"); strings.Contains(out.Stdout, "ses_") {
			t.Errorf("%s printed %s", args, out.Stdout)
		}
	}
	file := filepath.Join(t.TempDir(), "report.html")
	run(t, 3, as(wrong, "timeline", "-o", file)...)
	if _, err := os.Stat(file); err == nil {
		t.Error("a failed run left a report")
	}
	expectText(t, run(t, 3, "sessions", "--journal", j.Home.Journal()).Stderr, "audit identity is needed", "--identity")
}

func TestTheHomesIdentityReadsACopy(t *testing.T) {
	t.Parallel()
	day, own := script.WriteDay(t), home.Home(t.TempDir())
	vaultIdentity, recipient := script.NewIdentity(t)
	locked := must.Get(secret.Encrypt(must.Get(os.ReadFile(day.Identity)), recipient))
	must.Get(0, os.WriteFile(own.AuditIdentity(), locked, 0o600))
	out := run(t, 0, "sessions", "--json", "--home", string(own), "--journal", day.Home.Journal(), "--identity", vaultIdentity)
	expectRows(t, out, "session_id", "ses_alpha", "ses_beta", "ses_gamma")
}

func TestNoJournalIsNoVerdict(t *testing.T) {
	t.Parallel()
	for _, args := range append(everyViewAndFormat, "show 1") {
		if out := run(t, 3, append(strings.Fields(args), "--journal", t.TempDir())...); out.Stdout != "" {
			t.Errorf("%s printed %s", args, out.Stdout)
		}
	}
}

func TestBundle(t *testing.T) {
	t.Parallel()
	day, store := script.WriteDay(t), t.TempDir()
	identity, recipient := script.NewIdentity(t)
	run(t, 0, "export", string(day.Home), "--store", store)
	for session, want := range map[string][]string{
		"ses_alpha": {"covered", "connected", "status → 200", "ended violation"},
		"ses_beta":  {"adopted", "indeterminate restart", "ended with the broker"},
	} {
		file := filepath.Join(t.TempDir(), "session.bundle")
		run(t, 0, "bundle", session, "--home", string(day.Home), "--identity", day.Identity, "--store", store, "--recipient", recipient.String(), "-o", file)
		flags := []string{"--journal", file, "--trust", day.Home.Trust(), "--identity", identity}
		out := run(t, 0, append([]string{"timeline"}, flags...)...)
		if expectText(t, out.Stdout, want...); strings.Contains(out.Stdout, "GAP") || strings.Contains(out.Stdout, "first time") {
			t.Errorf("what a bundle leaves out is no gap, and makes no executable new:\n%s", out.Stdout)
		}
		expectRows(t, run(t, 0, append([]string{"sessions", "--json"}, flags...)...), "session_id covered", session+" true")
		if session == "ses_alpha" {
			expectText(t, run(t, 0, append([]string{"show", "op_status"}, flags...)...).Stdout, `"state": "healthy"`)
		}
	}
}
