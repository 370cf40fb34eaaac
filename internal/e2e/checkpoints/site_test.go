// Package checkpoints_test runs export, verify --store, checkpoints and restore
// through the real binaries.
package checkpoints_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestMain(m *testing.M) {
	storetest.IsolateAWS()
	os.Exit(m.Run())
}

// A site is a working folder, in which paths are relative. It starts with a
// synthetic home in "home", and that home's trust file in "kit.json".
type site struct {
	*testing.T
	dir string
	env []string
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.grow("home", 200)
	s.write("kit.json", s.read("home/trust.json"))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) grow(home string, records int) uint64 {
	s.Helper()
	size, err := synth.Write(s.path(home), synth.Options{Records: records, SegmentBytes: 30_000})
	must.OK(s, err)
	return size
}

// copy replaces to with a copy of from.
func (s *site) copy(from, to string) {
	s.Helper()
	must.OK(s, os.RemoveAll(s.path(to)))
	must.OK(s, os.CopyFS(s.path(to), os.DirFS(s.path(from))))
}

// merge adds the files of one store to another, as someone with its credentials could.
func (s *site) merge(from, to string) {
	for _, name := range s.glob(from + "/*/*/*") {
		s.write(to+strings.TrimPrefix(name, from), s.read(name))
	}
}

func (s *site) glob(pattern string) []string {
	names, err := filepath.Glob(s.path(pattern))
	must.OK(s, err)
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], s.dir+"/")
	}
	return names
}

func (s *site) read(name string) string {
	s.Helper()
	content, err := os.ReadFile(s.path(name))
	must.OK(s, err)
	return string(content)
}

func (s *site) write(name, content string) {
	s.Helper()
	must.OK(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	must.OK(s, os.WriteFile(s.path(name), []byte(content), 0o600))
}

// command splits a command line at its spaces.
func (s *site) command(line string) *exec.Cmd {
	cmd := exec.Command(testbin.Build(s, "cmd/sp-audit"), strings.Fields(line)...)
	cmd.Dir, cmd.Env = s.dir, append(append(os.Environ(), "HOME="+s.dir, "SPOOR_HOME="+s.path("home")), s.env...)
	return cmd
}

// run demands an exit code, and each of the texts in either output.
func (s *site) run(code int, line string, texts ...string) testbin.Output {
	s.Helper()
	out := testbin.Run(s, s.command(line))
	expect(s.T, out, code, texts...)
	return out
}

func expect(t *testing.T, out testbin.Output, code int, texts ...string) {
	t.Helper()
	all := out.Stdout + out.Stderr
	if out.Code != code {
		t.Fatalf("exit code %d, want %d:\n%s", out.Code, code, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("no %q in:\n%s", text, all)
		}
	}
}
