//go:build unix

// Package verdict tests audit verify and audit inspect through the real binaries.
package verdict

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/testvectors"
)

func audit(t *testing.T, code int, args ...string) testbin.Output {
	t.Helper()
	return testbin.Expect(t, code, testbin.Build(t, "cmd/sp-audit"), args...)
}

func newHome(t *testing.T) (dir string, size uint64) {
	t.Helper()
	dir = t.TempDir()
	size, err := synth.Write(dir, synth.Options{Records: 200, Pace: synth.Desk, SegmentBytes: 16 << 10})
	must.OK(t, err)
	return dir, size
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

type row struct {
	Sequence                    uint64
	Time                        time.Time
	Journal, Kind, File, Digest string
	Offset, Length              int
}

func inspect(t *testing.T, code int, path string) (rows []row) {
	t.Helper()
	for line := range strings.Lines(audit(t, code, "inspect", path, "--json").Stdout) {
		var r row
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.DisallowUnknownFields()
		must.OK(t, decoder.Decode(&r))
		rows = append(rows, r)
	}
	return rows
}

func TestValidJournalInBothPrograms(t *testing.T) {
	home, size := newHome(t)
	want := fmt.Sprintf(`records: %[1]d
first sequence: 1
last sequence: %[1]d
chain: valid
seals: valid through sequence %[1]d
identity: not checked (give --trust a copy kept off this machine)
rollback: not checked (give --store; an older copy of this journal would pass too)
`, size)
	byVariable := exec.Command(testbin.Build(t, "cmd/sp"), "audit", "verify")
	byVariable.Env = []string{"SPOOR_HOME=" + home}
	for _, out := range []testbin.Output{
		audit(t, 0, "verify", home), audit(t, 0, "verify", filepath.Join(home, "journal")), audit(t, 0, "verify", "--home", home), testbin.Run(t, byVariable),
	} {
		if out != (testbin.Output{Stdout: want}) {
			t.Errorf("got %+v, want\n%s", out, want)
		}
	}
	contains(t, audit(t, 0, "verify", home, "--trust", filepath.Join(home, "trust.json"), "--json").Stdout,
		`{"valid":true,`, `"findings":[],"checked":{"seals":true,"identity":true,"rollback":false},"notes":[]`)
}

func TestChangedByteIsLocated(t *testing.T) {
	home, size := newHome(t)
	rows := inspect(t, 0, home)
	victim := rows[96]
	path := filepath.Join(home, "journal", victim.File)
	data, err := os.ReadFile(path)
	must.OK(t, err)
	if end := victim.Offset + victim.Length; uint64(len(rows)) != size || fmt.Sprintf("%x", data[end-32:end]) != victim.Digest {
		t.Fatalf("%d rows, and %+v is not where it says", len(rows), victim)
	}
	data[victim.Offset+victim.Length-33] ^= 1
	must.OK(t, os.WriteFile(path, data, 0o600))

	want := fmt.Sprintf("records: %d\nfirst sequence: 1\nlast sequence: %[1]d\nchain: broken\nfirst broken sequence: 97\ncause: modified\nlocation: %s, byte %d\n", size, victim.File, victim.Offset)
	text := audit(t, 1, "verify", home).Stdout
	if !strings.HasPrefix(text, want) {
		t.Errorf("got\n%s\nwant\n%s", text, want)
	}
	contains(t, text, "\nproven: 1 to ", `"modified" means: `, "\nnext: ")
	contains(t, audit(t, 1, "verify", home, "--json").Stdout, `{"valid":false,`,
		fmt.Sprintf(`"first_broken_sequence":97,"findings":[{"cause":"modified","sequence":97,"through":97,"file":%q,"offset":%d`, victim.File, victim.Offset))
	if uint64(len(inspect(t, 1, home))) != size {
		t.Error("inspect stops at the damage")
	}
	// Damage outranks a store that gives no verdict.
	audit(t, 1, "verify", home, "--store", t.TempDir())
}

func TestVectorsExitAlikeInEveryFormat(t *testing.T) {
	codes := map[string]int{"valid": 0, "broken": 1, "none": 3}
	for _, v := range testvectors.All() {
		if v.Trust == nil {
			path := filepath.Join(testbin.Root(), "testvectors", "journals", v.Name)
			audit(t, codes[v.Verdict], "verify", path)
			contains(t, audit(t, codes[v.Verdict], "verify", path, "--json").Stdout, fmt.Sprintf(`{"valid":%v,`, v.Verdict == "valid"))
			audit(t, codes[v.Verdict], "inspect", path)
		}
	}
}

func TestCheckingNothingIsNoSuccess(t *testing.T) {
	home, _ := newHome(t)
	for _, path := range []string{t.TempDir(), filepath.Join(home, "absent"), filepath.Join(home, "journal", "actions"), filepath.Join(home, "trust.json")} {
		if out := audit(t, 3, "verify", path); out.Stdout != "" || !strings.Contains(out.Stderr, path) || !strings.Contains(out.Stderr, "hint: ") {
			t.Errorf("%s: %+v", path, out)
		}
	}
	audit(t, 3, "verify", home, "--trust", filepath.Join(home, "absent"))
	audit(t, 3, "verify", home, "--store", t.TempDir())
	for _, args := range [][]string{
		{}, {"verfy", home}, {"verify", ""}, {"verify", home, home}, {"verify", "--nope"}, {"verify", home, "--trust", ""},
		{"verify", home, "--store", ""}, {"verify", home, "--max-lag", "1h"}, {"verify", home, "--max-lag", "soon"},
	} {
		audit(t, 2, args...)
	}

	// A sound journal inside a damaged one must not be checked in its place.
	damaged := filepath.Join(t.TempDir(), "copy")
	must.OK(t, os.CopyFS(damaged, os.DirFS(filepath.Join(home, "journal"))))
	must.OK(t, os.Remove(filepath.Join(damaged, "head")))
	must.OK(t, os.CopyFS(filepath.Join(damaged, "journal"), os.DirFS(filepath.Join(home, "journal"))))
	audit(t, 3, "verify", damaged)
}

func TestAnotherLogInThisOnesPlace(t *testing.T) {
	home, _ := newHome(t)
	other, _ := newHome(t)
	audit(t, 1, "verify", other, "--trust", home) // a kit is a folder like this
	contains(t, audit(t, 1, "verify", other, "--trust", filepath.Join(home, "trust.json")).Stdout, "first broken sequence: 1\ncause: foreign\n", "identity: not the log")

	// With record 1 gone, the trust file has nothing to be compared with.
	must.OK(t, os.Remove(filepath.Join(home, "journal", "sessions", "00000000000000000001.seg")))
	contains(t, audit(t, 1, "verify", home, "--trust", filepath.Join(home, "trust.json"), "--json").Stdout, `"identity":false`)
}

func TestHostileFileNameStaysText(t *testing.T) {
	home, _ := newHome(t)
	must.OK(t, os.WriteFile(filepath.Join(home, "journal", "\x1b[2J\nchain: broken\u202e"), nil, 0o600))
	for _, format := range []string{"--json=false", "--json"} {
		out := audit(t, 0, "verify", home, format).Stdout
		if strings.ContainsAny(out, "\x1b\u202e") || strings.Contains(out, "\nchain: broken") || !strings.Contains(out, "ignored") {
			t.Errorf("got %q", out)
		}
	}
}

func TestReadOnlyCopyIsNotChanged(t *testing.T) {
	home, _ := newHome(t)
	dir := filepath.Join(t.TempDir(), "else where")
	must.OK(t, os.CopyFS(dir, os.DirFS(filepath.Join(home, "journal"))))
	snapshot := func(fileMode, dirMode fs.FileMode) map[string][]byte {
		state := map[string][]byte{}
		must.OK(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
			must.OK(t, err)
			content, _ := os.ReadFile(path)
			state[path] = fmt.Append(content, info.ModTime())
			if info.IsDir() {
				return os.Chmod(path, dirMode)
			}
			return os.Chmod(path, fileMode)
		}))
		return state
	}
	before := snapshot(0o444, 0o555)
	audit(t, 0, "verify", dir)
	audit(t, 0, "inspect", dir)
	if !maps.EqualFunc(before, snapshot(0o644, 0o755), bytes.Equal) {
		t.Error("the copy was changed")
	}
}
