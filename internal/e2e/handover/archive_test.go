//go:build unix

// Package handover tests archives, snapshots, reports and shared keys through the real binaries.
package handover

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/testvectors"
)

const (
	machine      = "case/disk/spoor"
	firstActions = machine + "/journal/actions/00000000000000000001.seg"
)

func audit(t *testing.T, code int, args ...string) testbin.Output {
	t.Helper()
	return testbin.Expect(t, code, testbin.Build(t, "cmd/sp-audit"), args...)
}

// inCase moves to a folder with a machine's home, on a desk that has no home of its own.
func inCase(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SPOOR_HOME", filepath.Join(t.TempDir(), "none"))
	must.OK(t, os.MkdirAll(machine, 0o700))
	must.Get(synth.Write(machine, synth.Options{Records: 200, Pace: synth.Desk, SegmentBytes: 16 << 10}))
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func flipByte(t *testing.T, path string) {
	content := must.Get(os.ReadFile(path))
	content[len(content)/2] ^= 1
	must.OK(t, os.WriteFile(path, content, 0o600))
}

// pack writes the kind of archive that name suggests, and returns name.
func pack(t *testing.T, dir, name string) string {
	f := must.Get(os.Create(name))
	defer f.Close()
	var w io.WriteCloser = f
	switch filepath.Ext(name) {
	case ".gz":
		w = gzip.NewWriter(f)
	case ".zst":
		w = must.Get(zstd.NewWriter(f))
	}
	var packer interface {
		AddFS(fs.FS) error
		Close() error
	} = tar.NewWriter(w)
	if filepath.Ext(name) == ".zip" {
		packer = zip.NewWriter(w)
	}
	must.OK(t, packer.AddFS(os.DirFS(dir)))
	must.OK(t, packer.Close())
	must.OK(t, w.Close())
	return name
}

func TestEveryCommandReadsAnArchiveAsItReadsTheFolder(t *testing.T) {
	inCase(t)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	const identity, trust = machine + "/identity.txt", machine + "/trust.json"
	audit(t, 0, "export", pack(t, "case", "first.tar.gz"), "--store", "store", "--trust", trust, "--key", machine+"/checkpoint.key")
	archives := []string{pack(t, "case", "a.zip"), pack(t, "case", "a.tar"), "first.tar.gz", pack(t, machine, "a.tar.zst")}
	for _, command := range [][]string{
		{"verify", "--store", "store"}, {"inspect"}, {"prove", "9", "--store", "store", "--journal"},
		{"actions", "--json", "--identity", identity, "--journal"}, {"show", "9", "--json", "--identity", identity, "--journal"},
	} {
		want := audit(t, 0, append(command, machine)...)
		for _, name := range archives {
			if got := audit(t, 0, append(command, name)...); got != want {
				t.Errorf("%s %s: got %+v, want %+v", command, name, got, want)
			}
		}
	}
	_, session, _ := strings.Cut(audit(t, 0, "sessions", "--json", "--identity", identity, "--journal", "a.zip").Stdout, `"session_id":"`)
	_, reader := script.NewIdentity(t)
	audit(t, 0, "bundle", session[:16], "--journal", "a.zip", "--identity", identity, "--store", "store", "--recipient", reader.String(), "-o", "bundle")
	audit(t, 0, "verify", "bundle", "--trust", trust)
	audit(t, 0, "verify", pack(t, machine+"/journal", "bare.zip"), "--trust", trust)
	if left := must.Get(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestArchiveOfAHomeOpensWithTheVaultsSecret(t *testing.T) {
	w := harness.Bare(t)
	w.Init()
	w.Provision()
	name := pack(t, w.Home, filepath.Join(w.Dir, "home.zip"))
	contains(t, w.MustWithSecret("audit", "timeline", "--home", filepath.Join(w.Dir, "none"), "--journal", name).Stdout, "guarded")
}

func TestVectorsKeepTheirVerdictsInArchivesAndSnapshots(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, v := range testvectors.All() {
		dir := filepath.Join(testbin.Root(), "testvectors", "journals", v.Name)
		code, judged := map[string]int{"valid": 0, "broken": 1}[v.Verdict]
		if v.Trust != nil || !judged {
			continue
		}
		want := audit(t, code, "verify", dir).Stdout
		if got := audit(t, code, "verify", pack(t, dir, v.Name+".tar.gz")).Stdout; got != want {
			t.Errorf("%s: got\n%s\nwant\n%s", v.Name, got, want)
		}
		// Notes tell of stray files, which a snapshot leaves out.
		want, _, _ = strings.Cut(want, "note: ")
		contains(t, audit(t, code, "snapshot", dir, "-o", v.Name+".zip").Stdout, want)
	}
}

func TestArchivesThatMustNotPass(t *testing.T) {
	inCase(t)
	audit(t, 0, "export", machine, "--store", "store")
	must.OK(t, os.CopyFS("decoy", os.DirFS(machine+"/journal")))
	flipByte(t, firstActions)
	contains(t, audit(t, 1, "verify", pack(t, "case", "damaged.zip")).Stdout, "cause: modified")

	must.OK(t, os.Rename("decoy", "case/\x1b[2Ja"))
	out := audit(t, 3, "verify", pack(t, "case", "two.tar"))
	contains(t, out.Stderr, `two.tar: the archive holds more than one journal: "\x1b[2Ja" and "disk/spoor/journal"`, "hint: ")
	contains(t, audit(t, 3, "verify", "two.tar", "--json").Stdout, `{"valid":false,`)

	must.OK(t, os.RemoveAll(machine+"/journal"))
	contains(t, audit(t, 3, "verify", pack(t, machine, "none.zip")).Stderr, "no journal at none.zip")
	contains(t, audit(t, 1, "verify", "none.zip", "--trust", machine, "--store", "store").Stdout, "cause: rolled-back")

	must.OK(t, os.Rename("case/\x1b[2Ja", machine+"/journal"))
	other := t.TempDir()
	must.Get(synth.Write(other, synth.Options{Records: 10}))
	must.OK(t, os.WriteFile(machine+"/trust.json", must.Get(os.ReadFile(other+"/trust.json")), 0o600))
	contains(t, audit(t, 1, "verify", pack(t, "case", "replaced.zip")).Stdout, "cause: foreign")

	must.OK(t, os.Truncate("damaged.zip", 5000))
	contains(t, audit(t, 3, "verify", "damaged.zip").Stderr, "cut short")
}
