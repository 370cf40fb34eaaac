// Package home_test runs the commands that make and look after a home.
package home_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const deadline = 2 * time.Minute

// A user is an ordinary one, even if the tests run as root. Its folder has the
// identity file "key", and the home is "spoor".
type user struct {
	*testing.T
	world *harness.World
	home  home.Home
}

func newUser(t *testing.T) *user {
	t.Parallel()
	u := &user{T: t, world: harness.Bare(t)}
	u.world.Home = u.path("spoor")
	u.home = home.Home(u.world.Home)
	u.newKey("key")
	return u
}

func (u *user) withHome() *user {
	u.sp(0, "init", "--identity", "key")
	return u
}

func (u *user) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(u.world.Dir, name)
}

func (u *user) write(name, content string) {
	u.Helper()
	must.OK(u, os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	u.world.Own(filepath.Dir(u.path(name)))
	u.world.WriteFile(name, content)
}

func (u *user) read(name string) string {
	u.Helper()
	content, err := os.ReadFile(u.path(name))
	must.OK(u, err)
	return string(content)
}

func (u *user) has(name string) bool {
	_, err := os.Lstat(u.path(name))
	return err == nil
}

func (u *user) newKey(name string) (recipient string) {
	key, err := age.GenerateX25519Identity()
	must.OK(u, err)
	u.write(name, key.String()+"\n")
	return key.Recipient().String()
}

func (u *user) command(args ...string) *exec.Cmd {
	return u.world.Command(u.world.SP, args...)
}

type output struct {
	t *testing.T
	testbin.Output
}

func (u *user) sp(code int, args ...string) output {
	u.Helper()
	out := testbin.Run(u, u.command(args...))
	if out.Code != code {
		u.Fatalf("sp %q exited %d, want %d\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	return output{u.T, out}
}

func (o output) says(texts ...string) output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(o.Stdout+o.Stderr, text) {
			o.t.Errorf("no %q in:\n%s%s", text, o.Stdout, o.Stderr)
		}
	}
	return o
}

func (u *user) waitFor(what string, done func() bool) {
	u.Helper()
	for start := time.Now(); !done(); time.Sleep(100 * time.Microsecond) {
		if time.Since(start) > deadline {
			u.Fatalf("timed out waiting for %s", what)
		}
	}
}

// killWhen runs a command and kills it once a condition holds, unless it ends first.
func (u *user) killWhen(condition func() bool, args ...string) {
	cmd, ended := u.command(args...), make(chan error, 1)
	must.OK(u, cmd.Start())
	go func() { ended <- cmd.Wait() }()
	u.waitFor("the moment to kill", func() bool { return len(ended) > 0 || condition() })
	_ = cmd.Process.Kill() // it may have ended
	<-ended
}

func (u *user) origin(trustFile string) string {
	u.Helper()
	trust, err := trust.Read(u.path(trustFile))
	must.OK(u, err)
	return trust.Origin
}

// events returns every event of the home's log, as JSON.
func (u *user) events(flags ...string) output {
	u.Helper()
	return u.sp(0, append([]string{"audit", "timeline", "--json"}, flags...)...)
}

// snapshot maps each file under dir to its mode, time and content.
func (u *user) snapshot(dir string) map[string]string {
	files, root := map[string]string{}, os.DirFS(u.path(dir))
	must.OK(u, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "bin" {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		content, _ := fs.ReadFile(root, name) // a socket has none
		files[name] = fmt.Sprint(info.Mode(), info.ModTime(), string(content))
		return nil
	}))
	return files
}

func (u *user) unchanged(dir string, before map[string]string) {
	u.Helper()
	if len(before) == 0 || !maps.Equal(before, u.snapshot(dir)) {
		u.Errorf("%s changed", dir)
	}
}
