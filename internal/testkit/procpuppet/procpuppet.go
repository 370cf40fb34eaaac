//go:build unix

// Package procpuppet lets a test binary play other processes, and run its tests as
// an ordinary user. root sees into every process, which hides whole classes of
// fault.
package procpuppet

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// Nobody is the ordinary user, and group, that root's tests run as.
	Nobody = 65534
	// roleFlag comes before a role's name and arguments.
	roleFlag = "--play"
)

var program string

// Main is a TestMain. It plays one of the roles if it was started for that, and
// otherwise runs the tests: under root, once as root and once as [Nobody].
func Main(m *testing.M, roles map[string]func(args []string) error) {
	program, _ = os.Executable()
	if len(os.Args) > 2 && os.Args[1] == roleFlag {
		if err := roles[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	if err := runTests(m); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	root := os.Geteuid() == 0
	if root {
		// Nobody cannot reach the folder that go test builds in.
		dir, err := os.MkdirTemp("", "spoor-puppet-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		program = filepath.Join(dir, "puppet")
		if err := copyProgram(program); err != nil {
			return err
		}
	}
	if code := m.Run(); code != 0 {
		return fmt.Errorf("the tests failed as user %d", os.Geteuid())
	}
	if !root || flag.Lookup("test.fuzz").Value.String() != "" {
		return nil
	}
	cmd := exec.Command(program)
	for _, name := range []string{"test.run", "test.skip", "test.v", "test.timeout", "test.count"} {
		cmd.Args = append(cmd.Args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = "/", os.Stdout, os.Stderr, AsNobody()
	return cmd.Run()
}

func copyProgram(to string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	content, err := os.ReadFile(self)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, content, 0o700), os.Chmod(to, 0o755), os.Chmod(filepath.Dir(to), 0o755))
}

// AsNobody makes a command of root's run as [Nobody].
func AsNobody() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: Nobody, Gid: Nobody}}
}

// Command returns a command that plays a role.
func Command(role string, args ...string) *exec.Cmd {
	return exec.Command(program, append([]string{roleFlag, role}, args...)...)
}

// A Process is a started command that takes and gives lines.
type Process struct {
	*exec.Cmd
	t     testing.TB
	in    io.Writer
	out   *os.File
	lines *bufio.Reader
}

// Start runs cmd until the test ends.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	out, childOut, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer childOut.Close()
	cmd.Stdout, cmd.Stderr = childOut, childOut
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p := &Process{cmd, t, in, out, bufio.NewReader(out)}
	t.Cleanup(func() {
		p.Kill()
		out.Close()
	})
	return p
}

// Tell writes a line to the process.
func (p *Process) Tell(line string) {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.in, line); err != nil {
		p.t.Fatal(err)
	}
}

// Line returns the next line that the process prints.
func (p *Process) Line() string {
	p.t.Helper()
	_ = p.out.SetReadDeadline(time.Now().Add(time.Minute)) // without one, the test's own limit applies
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%v printed %q, and then: %v", p.Args, line, err)
	}
	return strings.TrimSpace(line)
}

// Kill ends the process with SIGKILL, if it still runs, and reaps it.
func (p *Process) Kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}
