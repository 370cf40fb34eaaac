package views

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// A fleet is logs that one identity reads, with their store and their kits.
type fleet struct {
	t           *testing.T
	auditor     *script.Journal
	store, kits string
}

func newFleet(t *testing.T) *fleet {
	return &fleet{t: t, auditor: script.New(t, 0), store: t.TempDir(), kits: t.TempDir()}
}

// add writes and exports a log with a call, op_ORIGIN and the minute, at each of the minutes.
func (f *fleet) add(origin, predecessor string, minutes ...int) *script.Journal {
	j := f.auditor.Sibling(chain.Origin{Name: origin, Predecessor: predecessor})
	s, now := j.Connect("ses_"+origin, "/usr/bin/editor", "editor"), 0
	for _, minute := range minutes {
		j.Pass(time.Duration(minute-now) * time.Minute)
		now = minute
		s.Call(fmt.Sprint("op_", origin, minute), script.Request("status", "a"))
	}
	s.End("idle")
	j.Close()
	f.export(j, "--mirror")
	must.OK(f.t, os.Mkdir(filepath.Join(f.kits, origin), 0o700))
	must.OK(f.t, os.Link(j.Home.Trust(), f.trust(origin)))
	return j
}

func (f *fleet) trust(origin string) string { return filepath.Join(f.kits, origin, "trust.json") }

func (f *fleet) export(j *script.Journal, args ...string) {
	run(f.t, 0, append([]string{"export", "--home", string(j.Home), "--store", f.store}, args...)...)
}

// objects returns a log's objects of one kind, in the order of their names.
func (f *fleet) objects(origin, pattern string) []string {
	paths := must.Get(filepath.Glob(filepath.Join(f.store, origin+"*", pattern)))
	if len(paths) == 0 {
		f.t.Fatalf("%s has no %s", origin, pattern)
	}
	return paths
}

func (f *fleet) read(code int, args ...string) testbin.Output {
	f.t.Helper()
	return run(f.t, code, append(args, "--identity", f.auditor.Identity)...)
}

func (f *fleet) mirrors(code int, args ...string) testbin.Output {
	f.t.Helper()
	return f.read(code, append(args, "--mirror", f.store, "--trust", f.kits)...)
}

func callAgain(j *script.Journal) {
	j.Reopen()
	s := j.Connect("ses_later", "/a", "a")
	s.Call("op_later", script.Request("status", "a"))
	s.End("idle")
	j.Close()
}

func TestLogsAreMergedByTimeAndNeverOutOfSequence(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a, b := f.add("a", "", 1, 4, 2, 6), f.add("b", "", 3, 5) // the clock of a goes back
	copies := []string{"--journal", string(b.Home), "--journal", a.Home.Journal(), "--journal", string(a.Home)}
	want := []string{"a op_a1", "b op_b3", "a op_a4", "a op_a2", "b op_b5", "a op_a6"}
	expectRows(t, f.read(0, append(copies, "actions", "--json")...), "origin operation_id", want...)
	expectRows(t, f.mirrors(0, "actions", "--json"), "origin operation_id", want...)
	expectRows(t, f.mirrors(0, "sessions", "--json"), "origin session_id covered", "a ses_a true", "b ses_b true")
	expectText(t, f.read(0, append(copies, "timeline", "--trust", f.kits)...).Stdout,
		"b valid", "checked not checked", "a valid", "6 operations in 2 sessions", "clock steps: 1 at sequence 9 of a", "ORIGIN SEQ")

	expectRows(t, f.mirrors(0, "actions", "--json", "--origin", "b"), "operation_id", "op_b3", "op_b5")
	expectRows(t, f.read(0, append(copies, "actions", "--json", "--origin", "b")...), "operation_id", "op_b3", "op_b5")
	expectRows(t, f.mirrors(0, "timeline", "ses_b", "--json", "--state", "completed"), "operation_id", "op_b3", "op_b5")
	expectRows(t, f.mirrors(0, "show", "op_b3", "--json", "--origin", "b"), "origin covered", "b true", "b true")
	for args, want := range map[string]string{
		"show 5":             "give --origin",
		"actions --origin c": `none of these logs has the origin "c" hint: give one in full, as in a, b`,
		"timeline ses_":      "begins the ids of 2 sessions",
		"actions --follow":   "one live journal",
		"actions -o " + filepath.Join(f.store, "x"): "would write into the evidence",
	} {
		expectText(t, f.mirrors(2, strings.Fields(args)...).Stderr, want)
	}
	expectText(t, f.read(2, "actions", "--mirror", f.store).Stderr, "--mirror needs --trust")
}

func TestOneBadCopyStopsNoOther(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a, b, stranger := f.add("a", "", 1, 3), f.add("b", "", 2), script.WriteDay(t)
	with := func(code int, other string, args ...string) testbin.Output {
		return f.read(code, append([]string{"actions", "--journal", other, "--journal", string(b.Home)}, args...)...)
	}
	for other, want := range map[string]string{
		string(stranger.Home):              "laptop.example/spoor: wrong identity",
		filepath.Join(t.TempDir(), "typo"): "typo: no journal at",
	} {
		out := with(3, other, "--json")
		expectRows(t, out, "operation_id", "op_b2")
		expectText(t, out.Stderr, want)
	}
	expectText(t, with(3, string(a.Home), "--trust", f.trust("b")).Stderr, "a: none of the trust files names this log")

	a.Edit(6, script.Flip)
	out := with(1, string(a.Home), "--json")
	expectRows(t, out, "operation_id proof", "op_a1 unproven", "op_b2 proven", "op_a3 proven")
	expectText(t, out.Stderr, "a broken", "b valid", "log: a", "first broken sequence: 6", "a: the evidence is damaged")
	expectText(t, with(1, string(a.Home)).Stdout, "DAMAGE a: record 6")
}

func TestOneBadMirrorStopsNoOther(t *testing.T) {
	t.Parallel()
	remove := func(f *fleet, paths ...string) {
		for _, path := range paths {
			must.OK(f.t, os.RemoveAll(path))
		}
	}
	overwrite := func(f *fleet, path string, change func([]byte) []byte) {
		content := must.Get(os.ReadFile(path))
		remove(f, path)
		must.OK(f.t, os.WriteFile(path, change(content), 0o600))
	}
	for name, c := range map[string]struct {
		harm       func(*fleet, *script.Journal)
		code       int
		rows, says string
	}{
		"changed piece": {func(f *fleet, _ *script.Journal) {
			overwrite(f, f.objects("a", "pieces/*actions*")[0], func(b []byte) []byte { b[len(b)-40] ^= 1; return b })
		}, 1, "op_a1 op_b2 op_a3", "a broken"},
		"lost piece": {func(f *fleet, _ *script.Journal) {
			remove(f, f.objects("a", "pieces/*actions*")...)
		}, 1, "op_b2", "a broken"},
		"garbled manifest": {func(f *fleet, _ *script.Journal) {
			overwrite(f, f.objects("a", "manifests/*")[0], func([]byte) []byte { return []byte("junk") })
		}, 1, "op_b2", "the mirror cannot be read from sequence 1 on"},
		"later export without a mirror": {func(f *fleet, a *script.Journal) {
			callAgain(a)
			f.export(a)
		}, 3, "op_a1 op_b2 op_a3", "have no mirror, so they were not read"},
		"no manifests": {func(f *fleet, _ *script.Journal) {
			remove(f, f.objects("a", "manifests")...)
		}, 3, "op_b2", "a not read"},
		"no folder": {func(f *fleet, _ *script.Journal) {
			remove(f, f.objects("a", "")...)
		}, 3, "op_b2", "no checkpoint of this log (a)"},
		"no kit": {func(f *fleet, _ *script.Journal) {
			f.add("c", "", 4)
			remove(f, filepath.Join(f.kits, "c"))
		}, 0, "op_a1 op_b2 op_a3", "no trust file was given for 1 of the store's logs, so they are not read: c"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			a := f.add("a", "", 1, 3)
			f.add("b", "", 2)
			c.harm(f, a)
			out := f.mirrors(c.code, "actions", "--json")
			expectRows(t, out, "operation_id", strings.Fields(c.rows)...)
			expectText(t, out.Stderr, c.says)
		})
	}
}

func TestPredecessorsComeAlong(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a, b, c := f.add("a", "", 1), f.add("b", "a", 2), f.add("c", "b", 3)
	f.add("other", "", 4)
	all := []string{"op_a1", "op_b2", "op_c3"}
	expectRows(t, f.mirrors(0, "actions", "--json", "--origin", "c"), "operation_id", all...)

	// Without their trust files they are shown, and get no verdict.
	fromOneKit := []string{"actions", "--json", "--mirror", f.store, "--trust", f.trust("c")}
	out := f.read(3, fromOneKit...)
	expectRows(t, out, "operation_id", all...)
	expectText(t, out.Stderr, "b valid", "not checked no verdict")
	for _, origin := range []string{"a", "b"} {
		must.OK(t, os.Rename(f.trust(origin), filepath.Join(f.kits, "c", "trust-"+origin+".json")))
	}
	expectRows(t, f.read(0, fromOneKit...), "operation_id", all...)

	// A home holds them as 'sp recover' has set them aside.
	must.OK(t, os.CopyFS(c.Home.Path("retired/2"), os.DirFS(string(b.Home))))
	expectText(t, f.read(0, "actions", "--journal", string(c.Home)).Stderr, "b succeeds a, which is not among these logs")
	must.OK(t, os.CopyFS(c.Home.Path("retired/1"), os.DirFS(string(a.Home))))
	expectRows(t, f.read(0, "actions", "--json", "--journal", string(c.Home), "--trust", f.trust("c")), "operation_id", all...)
	packed := filepath.Join(t.TempDir(), "home.zip")
	zipped := new(bytes.Buffer)
	writer := zip.NewWriter(zipped)
	must.OK(t, errors.Join(writer.AddFS(os.DirFS(string(c.Home))), writer.Close(), os.WriteFile(packed, zipped.Bytes(), 0o600)))
	expectRows(t, f.read(0, "actions", "--json", "--journal", packed, "--trust", f.trust("c")), "operation_id", all...)
	run(t, 0, "verify", packed, "--trust", f.trust("c"))
	expectRows(t, f.read(0, "actions", "--json", "--home", string(c.Home)), "operation_id", "op_c3")
	expectRows(t, f.read(0, "actions", "--json", "--home", string(c.Home), "--origin", "b"), "operation_id", all[:2]...)
}

func TestNoLogStandsInForAnother(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	a, b := f.add("a", "", 1), f.add("b", "", 2)
	must.OK(t, os.CopyFS(a.Home.Path("retired/1"), os.DirFS(string(b.Home))))
	out := f.read(0, "actions", "--json", "--journal", string(a.Home))
	expectRows(t, out, "operation_id", "op_a1")
	expectText(t, out.Stderr, "no record 1 leads to it")

	older, fork := t.TempDir(), t.TempDir()
	must.OK(t, os.CopyFS(older, os.DirFS(string(b.Home))))
	callAgain(b)
	must.OK(t, os.CopyFS(fork, os.DirFS(string(b.Home))))
	f.read(0, "actions", "--journal", older, "--journal", fork)
	must.OK(t, os.RemoveAll(string(b.Home)))
	must.OK(t, os.CopyFS(string(b.Home), os.DirFS(older)))
	callAgain(b)
	expectText(t, f.read(1, "actions", "--json", "--journal", string(b.Home), "--journal", fork).Stderr, "forked")
	f.read(2, append(feeding(t), "--journal", older, "--journal", fork)...)

	must.OK(t, os.RemoveAll(a.Home.Journal()))
	must.OK(t, os.CopyFS(a.Home.Journal(), os.DirFS(b.Home.Journal())))
	expectText(t, f.read(1, "actions", "--json", "--journal", string(a.Home), "--trust", f.kits).Stderr, "foreign")

	nameless := filepath.Join(t.TempDir(), "copy")
	must.OK(t, os.CopyFS(nameless, os.DirFS(b.Home.Journal())))
	must.OK(t, os.Truncate(filepath.Join(nameless, chain.SegmentID{First: 1}.Path()), 40))
	f.mirrors(1, "actions", "--journal", nameless, "--origin", "b")
}
