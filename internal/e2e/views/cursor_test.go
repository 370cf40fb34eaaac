//go:build unix

package views

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

func feeding(t *testing.T) []string {
	return []string{"timeline", "--format", "timesketch", "--cursor", filepath.Join(t.TempDir(), "cursor")}
}

func idsOf(t *testing.T, lines string) (ids []string) {
	for _, r := range parseRows(t, lines) {
		ids = append(ids, r["event_id"].(string))
	}
	slices.Sort(ids)
	return ids
}

func TestACursorDeliversEachEventOnce(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	args := feeding(t)
	var all string
	expectNext := func(want ...string) {
		t.Helper()
		out := view(t, j, 0, args...)
		expectRows(t, out, "event_type operation_id state", want...)
		all += out.Stdout
	}
	request := script.Request("status", "api.example.com")
	s := j.Connect("ses_a", "/usr/bin/editor", "editor")
	s.Intend("op_slow", request)
	s.Call("op_quick", request)
	j.Seal()
	expectNext("session-start", "operation op_quick completed")
	expectNext()

	s.Complete("op_slow", `{}`)
	j.Crash(func() { s.Call("op_late", request); s.Intend("op_lost", request) })
	expectNext("operation op_slow completed")
	j.Reopen()
	j.Close()
	expectNext("operation op_late completed", "operation op_lost indeterminate", "adoption", "no-end")
	expectNext()

	whole := view(t, j, 0, "timeline", "--json", "--cursor", filepath.Join(t.TempDir(), "new"))
	if got, want := idsOf(t, all), idsOf(t, whole.Stdout); !slices.Equal(got, want) || len(slices.Compact(want)) != 7 {
		t.Errorf("the runs gave %q, and one run gives %q", got, want)
	}
}

func TestACursorNoticesAnotherHistory(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Close()
	backup := j.Snapshot()
	write := func(changes ...string) (last uint64) {
		j.Reopen()
		for _, change := range changes {
			last = j.Record(event.Event{Type: event.Change, Subject: change})
		}
		j.Close()
		return last
	}
	last := write("one", "two")
	honest := j.Snapshot()
	args := feeding(t)
	view(t, j, 0, args...)

	j.Restore(backup)
	out := view(t, j, 1, args...)
	expectRows(t, out, "event_type reason", "damage rolled-back")
	expectText(t, out.Stderr, "chain: broken", "that this cursor has delivered")
	write("one", "other", "three")
	expectRows(t, view(t, j, 1, args...), "event_type reason", "damage forked")
	j.Restore(honest)
	j.Edit(last, script.Flip)
	expectRows(t, view(t, j, 1, args...), "event_type reason", "damage modified")

	// The cursor has not moved meanwhile.
	j.Restore(honest)
	write("three")
	expectRows(t, view(t, j, 0, args...), "message", "change: three")

	cursor := args[len(args)-1]
	must.OK(t, os.WriteFile(cursor, []byte(strings.Replace(string(must.Get(os.ReadFile(cursor))), "laptop", "desktop", 1)), 0o600))
	out = view(t, j, 1, args...)
	expectRows(t, out, "event_type")
	expectText(t, out.Stderr, "desktop.example/spoor were delivered, and that log is not among those read")
}

func TestAKillLosesNothing(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/usr/bin/editor", "editor")
	for i := range 500 { // more than a pipe holds
		s.Call(fmt.Sprint("op_", i), script.Request("status", "api.example.com"))
	}
	j.Seal()
	args := feeding(t)
	cmd := command(t, reading(j, args...)...)
	out := bufio.NewReader(must.Get(cmd.StdoutPipe()))
	must.OK(t, cmd.Start())
	first := must.Get(out.ReadString('\n'))
	expectText(t, view(t, j, 3, args...).Stderr, "another run is using the cursor")
	must.OK(t, cmd.Process.Kill())
	if cmd.Wait() == nil {
		t.Fatal("it had finished before it was killed")
	}

	// A crash may also have torn the last line of a file.
	path := filepath.Join(t.TempDir(), "feed.jsonl")
	must.OK(t, os.WriteFile(path, []byte(first[:20]), 0o600))
	view(t, j, 0, append(args, "-o", path)...)
	view(t, j, 0, append(args, "-o", path)...)
	_, again, _ := strings.Cut(string(must.Get(os.ReadFile(path))), "\n")
	if ids := idsOf(t, again); !strings.HasPrefix(again, first) || len(ids) != 501 || len(slices.Compact(ids)) != 501 {
		t.Errorf("%d events followed, beginning with %.200s", len(ids), again)
	}
}

func TestFollowingWithACursor(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	request := script.Request("status", "api.example.com")
	s := j.Connect("ses_a", "/usr/bin/editor", "editor")
	s.Intend("op_slow", request)
	j.Seal()
	args := feeding(t)
	f := follow(t, j, args...)
	f.next("session-start")
	s.Call("op_quick", request)
	j.Seal()
	f.next("op_quick")
	must.OK(t, f.cmd.Process.Signal(os.Interrupt))
	if rest := f.wait(0); rest != "" {
		t.Errorf("what is still open was delivered: %s", rest)
	}

	s.Complete("op_slow", `{}`)
	j.Seal()
	f = follow(t, j, args...)
	f.next("op_slow", "completed")
	// A row of the next pass shows that the cursor was saved after the last.
	s.Call("op_last", request)
	j.Seal()
	f.next("op_last")
	must.OK(t, f.cmd.Process.Kill())
	f.wait(-1)
	s.End("disconnected")
	j.Close()
	if out := view(t, j, 0, args...).Stdout; strings.Contains(out, "op_slow") || !strings.Contains(out, "session-end") {
		t.Errorf("after a kill came:\n%s", out)
	}
}

func TestOneCursorForAFleet(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	old := f.add("a", "", 1)
	f.add("b", "", 2)
	args := append(feeding(t), "--state", "completed")
	expectRows(t, f.mirrors(0, args...), "origin operation_id", "a op_a1", "b op_b2")
	next := f.add("c", "a", 3)
	expectRows(t, f.mirrors(0, args...), "origin operation_id", "c op_c3")

	// A log that has a successor may be left out. Another may not.
	out := f.read(1, append(args, "--journal", next.Home.Journal())...)
	if expectText(t, out.Stderr, "of b were delivered"); strings.Contains(out.Stderr, "of a were") {
		t.Error(out.Stderr)
	}
	args = append(feeding(t), "--state", "completed")
	f.read(0, append(args, "--journal", old.Home.Journal())...)
	expectText(t, f.read(1, append(args, "--journal", next.Home.Journal())...).Stderr, "of a were delivered")
}

func TestARecoveryHidesNothingFromACursor(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	old, next := f.add("a", "", 1), f.add("b", "a", 2)
	must.OK(t, os.CopyFS(next.Home.Path("retired/1"), os.DirFS(string(old.Home))))
	behind, ahead := append(feeding(t), "--state", "completed"), append(feeding(t), "--state", "completed")
	f.read(0, append(behind, "--home", string(old.Home))...)
	callAgain(old)
	f.read(0, append(ahead, "--home", string(old.Home))...)
	for range 2 {
		expectText(t, f.read(1, append(ahead, "--home", string(next.Home))...).Stderr, "rolled-back")
	}

	must.OK(t, os.RemoveAll(next.Home.Path("retired")))
	must.OK(t, os.CopyFS(next.Home.Path("retired/1"), os.DirFS(string(old.Home))))
	behind = append(behind, "--home", string(next.Home))
	if out := f.read(0, behind...).Stdout; !strings.Contains(out, "op_later") || !strings.Contains(out, "op_b2") || strings.Contains(out, "op_a1") {
		t.Errorf("delivered:\n%s", out)
	}
	must.OK(t, os.RemoveAll(next.Home.Path("retired")))
	f.read(0, behind...)
}

func TestMisusingACursor(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Close()
	cursor := filepath.Join(t.TempDir(), "cursor")
	for message, flags := range map[string][]string{
		"does not go with a report":     {"--cursor", cursor, "--format", "html"},
		"-o appends":                    {"--cursor", cursor, "-o", cursor + ".csv"},
		"the same file":                 {"--cursor", cursor, "--json", "-o", cursor},
		"would write into the evidence": {"--cursor", filepath.Join(j.Home.Journal(), "cursor")},
	} {
		expectText(t, view(t, j, 2, append([]string{"timeline"}, flags...)...).Stderr, message)
	}
	must.OK(t, os.WriteFile(cursor, []byte(`{"origin":"x"}`), 0o600))
	expectText(t, view(t, j, 3, "actions", "--cursor", cursor).Stderr, "some other file", "name a new file")
}

func TestTimesketch(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	digests := map[any]any{}
	for _, r := range parseRows(t, run(t, 0, "inspect", string(day.Home), "--json").Stdout) {
		digests[r["sequence"]] = r["digest"]
	}
	for _, r := range parseRows(t, view(t, day.Journal, 0, "timeline", "--format", "timesketch").Stdout) {
		if r["digest"] != digests[r["sequence"]] || r["origin"] != "laptop.example/spoor" ||
			slices.ContainsFunc([]string{"message", "datetime", "timestamp_desc", "proof"}, func(name string) bool { return r[name] == nil || r[name] == "" }) {
			t.Errorf("a field is wrong in %v", r)
		}
	}
	out := view(t, day.Journal, 0, "actions", "--format", "timesketch", "--action", "deploy,delete")
	expectRows(t, out, "datetime timestamp_desc operation_id decided_by",
		"2026-03-03T09:01:04.200000+00:00 Request Recorded op_denied",
		"2026-03-03T09:01:04.200000+00:00 Request Sent op_deploy dev",
		"2026-03-03T10:02:08.400000+00:00 Request Recorded op_waiting")
}
