// Package checkpoint_test drives the key, schedule and proof commands through
// the real programs.
package checkpoint_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

// A machine is a log and a user whose HOME, PATH and working folder are the
// test's own.
type machine struct {
	*witnesstest.Log
	t       *testing.T
	dir     string
	command []string // the program, and "audit" if it is sp
	env     []string
}

func newMachine(t *testing.T) *machine {
	t.Parallel()
	m := &machine{Log: witnesstest.NewLog(t, 40), t: t, dir: t.TempDir(), command: []string{testbin.Build(t, "cmd/sp-audit")}}
	m.env = []string{"HOME=" + m.dir, "PATH=" + m.path("bin"), "SPOOR_HOME=" + string(m.Home)}
	must.OK(m.t, os.Mkdir(m.path("bin"), 0o700))
	return m
}

// path resolves a name against the working folder.
func (m *machine) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(m.dir, name)
}

func (m *machine) read(name string) string {
	m.t.Helper()
	data, err := os.ReadFile(m.path(name))
	must.OK(m.t, err)
	return string(data)
}

func (m *machine) write(name, content string) {
	m.t.Helper()
	must.OK(m.t, os.WriteFile(m.path(name), []byte(content), 0o600))
}

func (m *machine) exists(name string) bool {
	_, err := os.Lstat(m.path(name))
	return err == nil
}

func (m *machine) cmd(args ...string) *exec.Cmd {
	cmd := exec.Command(m.command[0], slices.Concat(m.command[1:], args)...)
	cmd.Dir, cmd.Env = m.dir, m.env
	return cmd
}

// run fails the test unless the audit command exits with code.
func (m *machine) run(code int, args ...string) output {
	m.t.Helper()
	return m.expect(code, m.cmd(args...))
}

func (m *machine) expect(code int, cmd *exec.Cmd) output {
	m.t.Helper()
	out := testbin.Run(m.t, cmd)
	if out.Code != code {
		m.t.Fatalf("%q exited %d, want %d\n%s%s", cmd.Args, out.Code, code, out.Stdout, out.Stderr)
	}
	return output{out, m.t}
}

type output struct {
	testbin.Output
	t *testing.T
}

func (o output) says(texts ...string) output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Errorf("no %q in\n%s%s", text, o.Stdout, o.Stderr)
		}
	}
	return o
}

func (o output) omits(text string) output {
	o.t.Helper()
	if strings.Contains(o.Stdout+o.Stderr, text) {
		o.t.Errorf("%q in\n%s%s", text, o.Stdout, o.Stderr)
	}
	return o
}

func (o output) line() string { return strings.TrimSuffix(o.Stdout, "\n") }
