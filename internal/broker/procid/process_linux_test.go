package procid

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/procpuppet"
)

// underShell starts a peer as the child of the given shell.
func underShell(t *testing.T, shell string, attributes *syscall.SysProcAttr, script string) *Conn {
	t.Helper()
	listener := listen(t)
	cmd := exec.Command(shell, append([]string{"-c", script, "sh"}, procpuppet.Command("peer", listener.Addr().String()).Args...)...)
	cmd.SysProcAttr = attributes
	procpuppet.Start(t, cmd)
	return accept(t, listener)
}

func TestTheHashIsOfTheRunningFileAndNotOfItsPath(t *testing.T) {
	shell := filepath.Join(t.TempDir(), "sh")
	must.OK(t, os.WriteFile(shell, must.Get(os.ReadFile("/bin/sh")), 0o700))
	conn := underShell(t, shell, nil, `"$@"; true`)
	must.OK(t, os.Remove(shell))
	must.OK(t, os.WriteFile(shell, []byte("innocent"), 0o700))
	got := identify(t, conn).Verified
	if got.SHA256 != hashOf("/bin/sh") || got.Executable != shell+" (deleted)" || got.Package != "" {
		t.Errorf("the agent is %+v", got)
	}
}

func TestTheOwningPackageIsNamed(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/usr/bin/dpkg-query"); err != nil {
		t.Skip("this system does not use dpkg")
	}
	got := identify(t, underShell(t, "/bin/bash", nil, `"$@"; true`)).Verified
	want := string(must.Get(exec.Command("dpkg-query", "-W", "-f=${Version}", "bash").Output()))
	if got.Package != "bash" || got.Version != want {
		t.Errorf("the package is %q %q, want bash %s", got.Package, got.Version, want)
	}
}

func TestEachPackageManagersAnswerIsRead(t *testing.T) {
	for command, c := range map[string]struct {
		output string
		want   installedPackage
	}{
		"/usr/bin/dpkg-query": {"diversion by x from: /opt/node\nnodejs:amd64: /opt/node", installedPackage{"nodejs", "22.1-2"}},
		"/usr/bin/rpm":        {"nodejs22 22.1-2.fc41", installedPackage{"nodejs22", "22.1-2.fc41"}},
		"/usr/bin/pacman":     {"warning: database file is missing\n/opt/node is owned by nodejs-lts 22.1-2", installedPackage{"nodejs-lts", "22.1-2"}},
		"/sbin/apk":           {"/opt/node is owned by nodejs-current-22.1-r2", installedPackage{"nodejs-current", "22.1-r2"}},
		"none":                {},
	} {
		got := findPackage("/opt/node", func(program string, args ...string) (string, bool) {
			switch {
			case program != command:
				return "not found", false
			case args[0] == "--show" && args[2] == "nodejs:amd64":
				return "nodejs 22.1-2", true
			}
			return c.output, true
		})
		if got != c.want {
			t.Errorf("%s: got %v, want %v", command, got, c.want)
		}
	}
}

func TestAHiddenAgentCannotBeIdentified(t *testing.T) {
	t.Parallel()
	process, conn := startAgent(t)
	known := identify(t, conn)
	process.Tell("hide")
	process.Line()
	must.OK(t, known.Check())

	agent, err := conn.Identify()
	if os.Geteuid() == 0 && err == nil { // root sees it all the same
		agent.Close()
	} else if err == nil || !strings.Contains(err.Error(), "non-dumpable") {
		t.Errorf("Identify returned %v", err)
	}
	if os.Geteuid() != 0 {
		if _, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", process.Process.Pid)); !errors.Is(err, os.ErrPermission) {
			t.Errorf("reading a protected process's memory gave %v", err)
		}
	}
	process.Tell("exec itself")
	if err := waitForEnd(known); !errors.Is(err, ErrExeced) {
		t.Errorf("Wait returned %v", err)
	}
}

func TestAPassedFileIsDropped(t *testing.T) {
	t.Parallel()
	_, conn := startAgent(t)
	fmt.Fprintln(conn, "pass a file")
	if text, err := receive(conn); text != "passed\n" {
		t.Fatalf("read %q, %v", text, err)
	}
	// The file was the peer's end, so a copy kept here would hold it open.
	must.OK(t, conn.unix.CloseWrite())
	if _, err := receive(conn); !errors.Is(err, io.EOF) {
		t.Errorf("read gave %v, want EOF", err)
	}
}

// inNamespaces reports whether the test is the first process of namespaces of
// its own. If not, it runs the test again in such.
func inNamespaces(t *testing.T) bool {
	t.Helper()
	if os.Getenv("PROCID_TEST_INSIDE") != "" {
		if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("proc", "/proc", "proc", 0, "")); err != nil {
			t.Skip("no /proc of its own:", err)
		}
		return true
	}
	cmd := exec.Command(procpuppet.Command("").Path, "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "PROCID_TEST_INSIDE=1"), namespaces(unix.CLONE_NEWPID)
	output, err := cmd.CombinedOutput()
	switch {
	case cmd.Process == nil, strings.Contains(string(output), "--- SKIP"):
		t.Skipf("this system allows no such namespaces: %v\n%s", err, output)
	case err != nil || !strings.Contains(string(output), "--- PASS"):
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// namespaces gives a command the powers of root over new namespaces, under a
// user id that is not root's.
func namespaces(more uintptr) *syscall.SysProcAttr {
	const user = 1000
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | more,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
}

// reuse starts another process with the id of one that is gone. It must run
// inside the test's own PID namespace.
func reuse(t *testing.T, pid int) {
	t.Helper()
	for range 100 { // a new thread may take the id first
		must.OK(t, os.WriteFile("/proc/sys/kernel/ns_last_pid", []byte(strconv.Itoa(pid-1)), 0))
		p := procpuppet.Start(t, procpuppet.Command("idle"))
		if p.Process.Pid == pid {
			return
		}
		p.Kill()
	}
	t.Skipf("process id %d went to a thread", pid)
}

func TestAReusedProcessIDIsNotTheAgent(t *testing.T) {
	t.Parallel()
	if !inNamespaces(t) {
		return
	}
	process, conn := startAgent(t)
	agent := identify(t, conn)
	process.Kill()
	reuse(t, process.Process.Pid)
	if err := agent.Check(); !errors.Is(err, ErrExited) {
		t.Errorf("Check returned %v", err)
	}
}

func TestAReusedProcessIDIsNotThePeer(t *testing.T) {
	t.Parallel()
	if !inNamespaces(t) {
		return
	}
	listener := listen(t)
	peer := procpuppet.Start(t, procpuppet.Command("peer", listener.Addr().String()))
	conn := must.Get(listener.AcceptUnix())
	defer conn.Close()
	if err := control(conn, func(fd int) error {
		_, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
		return err
	}); err != nil {
		t.Skip("this kernel cannot pin a peer:", err)
	}
	fmt.Fprintln(conn, "hand over and exit")
	must.OK(t, peer.Wait())
	reuse(t, peer.Process.Pid)
	if _, err := Attach(conn); !errors.Is(err, ErrExited) {
		t.Errorf("Attach returned %v", err)
	}
}

func TestAPathFromAnotherMountNamespaceIsMarked(t *testing.T) {
	probe := exec.Command("mount", "--bind", "/bin/sh", "/bin/cat")
	if probe.SysProcAttr = namespaces(0); probe.Run() != nil {
		t.Skip("this system allows no mount namespace")
	}
	// Within its own namespace only, the shell takes the name of cat.
	conn := underShell(t, "/bin/sh", namespaces(0), `mount --bind /bin/sh /bin/cat && exec /bin/cat -c '"$@"; true' sh "$@"`)
	got := identify(t, conn).Verified
	if !strings.HasSuffix(got.Executable, "/cat (path not confirmed)") || got.Package != "" || got.SHA256 != hashOf("/bin/sh") {
		t.Errorf("the agent is %+v", got)
	}
}

func FuzzParseStatus(f *testing.F) {
	f.Add("node")
	f.Add(") Z 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 (\n")
	f.Fuzz(func(t *testing.T, name string) {
		_, _ = parseStatus([]byte(name)) // must not panic
		got, err := parseStatus([]byte("7 (" + name + ") S 42 7 7 0 -1 4194304 88 0 0 0 0 0 0 0 20 0 3 0 250 5640192 216\n"))
		if want := (status{parent: 42, threads: 3, sinceBoot: 2500 * time.Millisecond}); err != nil || got != want {
			t.Errorf("a process named %q has status %+v, %v", name, got, err)
		}
	})
}
