package socket

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/procpuppet"
)

func TestMain(m *testing.M) {
	procpuppet.Main(m, map[string]func([]string) error{"broker": playBroker, "impostor": playImpostor})
}

// playBroker tells each client its process id, and prints what it refuses.
func playBroker(args []string) error {
	if err := procid.Protect(); err != nil {
		return err
	}
	listener, err := Listen(home.Home(args[0]))
	if err != nil {
		return err
	}
	fmt.Println("listening")
	for {
		if conn, err := listener.Accept(); err != nil {
			fmt.Println(err)
		} else {
			go func() {
				fmt.Fprintln(conn, os.Getpid())
				_, _ = io.Copy(io.Discard, conn)
				conn.Close()
			}()
		}
	}
}

// playImpostor takes the socket's name but not the lock, and prints what it hears.
func playImpostor(args []string) error {
	listener, err := net.Listen("unix", args[0])
	if err != nil {
		return err
	}
	fmt.Println("listening")
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		heard, _ := io.ReadAll(conn)
		fmt.Printf("heard %q\n", heard)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(hint.Explain(err), part) {
			t.Fatalf("the error is %v, want %q in it or its hint", err, part)
		}
	}
}

// newHome has a short path, which t.TempDir does not promise.
func newHome(t *testing.T) home.Home {
	t.Helper()
	dir, err := os.MkdirTemp("", "home")
	must.OK(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return home.Home(dir)
}

func start(t *testing.T, role, path string) *procpuppet.Process {
	t.Helper()
	p := procpuppet.Start(t, procpuppet.Command(role, path))
	if line := p.Line(); line != "listening" {
		t.Fatalf("the %s said: %s", role, line)
	}
	return p
}

func wantBroker(t *testing.T, h home.Home, broker *procpuppet.Process) {
	t.Helper()
	conn, err := Dial(h)
	must.OK(t, err)
	defer conn.Close()
	var pid int
	if _, err := fmt.Fscan(conn, &pid); pid != broker.Process.Pid {
		t.Fatalf("reached process %d (%v), want %d", pid, err, broker.Process.Pid)
	}
}

func wantNoBroker(t *testing.T, h home.Home, hint string) {
	t.Helper()
	_, err := Dial(h)
	if !errors.Is(err, ErrNotRunning) {
		t.Fatalf("Dial returned %v", err)
	}
	wantError(t, err, hint)
}

func wantBothRefuse(t *testing.T, h home.Home, parts ...string) {
	t.Helper()
	_, err := Listen(h)
	wantError(t, err, parts...)
	_, err = Dial(h)
	wantError(t, err, parts...)
}

func TestStartsAgainAfterSIGKILLAtAnyDepth(t *testing.T) {
	// Sockets with a path of every length around both systems' limits, and one far beyond.
	for _, length := range []int{103, 104, 107, 108, 109, 300} {
		base := string(newHome(t))
		padding := strings.Repeat("d", max(length-len(base+"/x/"+socketName), 0))
		h := home.Home(filepath.Join(base, padding[:len(padding)/2], "x"+padding[len(padding)/2:]))
		must.OK(t, os.MkdirAll(string(h), 0o700))
		wantNoBroker(t, h, "sp serve")
		for range 2 {
			broker := start(t, "broker", string(h))
			wantBroker(t, h, broker)
			if info, err := os.Lstat(Path(h)); err != nil || info.Mode() != fs.ModeSocket|0o600 {
				t.Fatalf("the socket is %v, %v", info, err)
			}
			broker.Kill()
			wantNoBroker(t, h, "sp serve")
		}
	}
}

func TestDialChangesNothing(t *testing.T) {
	h := newHome(t)
	wantNoBroker(t, home.Home(h.Path("missing")), "sp init")
	wantNoBroker(t, h, "sp serve")
	if entries, err := os.ReadDir(string(h)); err != nil || len(entries) > 0 {
		t.Errorf("the home holds %v, %v", entries, err)
	}
}

func TestRefusesToStartTwice(t *testing.T) {
	for _, removed := range []string{"", socketName, lockName} {
		h := newHome(t)
		first := start(t, "broker", string(h))
		if removed != "" {
			must.OK(t, os.Remove(h.Path(removed)))
		}
		if _, err := Listen(h); !errors.Is(err, ErrRunning) {
			t.Fatalf("with %q removed, Listen returned %v", removed, err)
		} else {
			wantError(t, err, fmt.Sprint("process ", first.Process.Pid))
		}
		if _, err := os.Lstat(Path(h)); (err != nil) != (removed == socketName) {
			t.Errorf("with %q removed, the socket is: %v", removed, err)
		}
	}
}

func TestOnlyOneOfManyBrokersTakesOverADeadSocket(t *testing.T) {
	h := newHome(t)
	start(t, "broker", string(h)).Kill()
	var all, started []*procpuppet.Process
	for range 6 {
		all = append(all, procpuppet.Start(t, procpuppet.Command("broker", string(h))))
	}
	for _, p := range all {
		if p.Line() == "listening" {
			started = append(started, p)
		}
	}
	if len(started) != 1 {
		t.Fatalf("%d brokers started", len(started))
	}
	wantBroker(t, h, started[0])
}

func TestDialingItselfKeepsTheLock(t *testing.T) {
	h := newHome(t)
	listener, err := Listen(h)
	must.OK(t, err)
	conn, err := Dial(h)
	must.OK(t, err)
	conn.Close()
	_, err = Listen(h)
	wantError(t, err, "already running")

	must.OK(t, os.Remove(Path(h))) // so that only the lock can stop the next one
	if line := procpuppet.Start(t, procpuppet.Command("broker", string(h))).Line(); !strings.Contains(line, "already running") {
		t.Errorf("a second broker said: %s", line)
	}
	must.OK(t, listener.Close())
	start(t, "broker", string(h))
}

func TestCloseRemovesOnlyItsOwnSocket(t *testing.T) {
	h := newHome(t)
	listener, err := Listen(h)
	must.OK(t, err)
	must.OK(t, listener.Close())
	if _, err := os.Lstat(Path(h)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after Close, the socket is: %v", err)
	}
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close, Accept returned %v", err)
	}

	listener, err = Listen(h)
	must.OK(t, err)
	must.OK(t, os.Remove(Path(h)))
	start(t, "impostor", Path(h))
	must.OK(t, listener.Close())
	if _, err := os.Lstat(Path(h)); err != nil {
		t.Errorf("another process's socket was removed: %v", err)
	}
}

func TestAListenerThatIsNotTheBrokerHearsNothing(t *testing.T) {
	for _, brokerRuns := range []bool{false, true} {
		h := newHome(t)
		if brokerRuns {
			start(t, "broker", string(h))
			must.OK(t, os.Remove(Path(h)))
		}
		impostor := start(t, "impostor", Path(h))
		_, err := Dial(h)
		wantError(t, err, "not this home's broker", fmt.Sprint(impostor.Process.Pid))
		if line := impostor.Line(); line != `heard ""` {
			t.Error(line)
		}
	}
}

func TestAnotherHomesBrokerIsRefused(t *testing.T) {
	h, other := newHome(t), newHome(t)
	start(t, "broker", string(other))
	must.OK(t, os.Symlink(Path(other), Path(h)))
	wantBothRefuse(t, h, "symbolic link")

	must.OK(t, os.Rename(Path(other), Path(h)))
	_, err := Dial(h)
	wantError(t, err, "not this home's broker")
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	h := newHome(t)
	must.OK(t, os.WriteFile(Path(h), []byte("notes"), 0o600))
	wantBothRefuse(t, h, "is not a socket", "move it away")
	if content, _ := os.ReadFile(Path(h)); string(content) != "notes" {
		t.Errorf("the file holds %q", content)
	}

	h = newHome(t)
	must.OK(t, os.Symlink(h.Path("target"), h.Path(lockName)))
	_, err := Listen(h)
	wantError(t, err, "not a plain file")
	if _, err := os.Lstat(h.Path("target")); err == nil {
		t.Error("the link was followed")
	}
}

func TestAnOpenHomeIsRefused(t *testing.T) {
	for _, mode := range []fs.FileMode{0o750, 0o701, 0o777} {
		h := newHome(t)
		must.OK(t, os.Chmod(string(h), mode))
		wantBothRefuse(t, h, fmt.Sprintf("%04o", mode), "chmod 700")
	}
}

func TestAnotherUserIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		wantBothRefuse(t, "/", "belongs to user 0")
		return
	}
	h := newHome(t)
	must.OK(t, os.Chown(string(h), procpuppet.Nobody, procpuppet.Nobody))
	cmd := procpuppet.Command("broker", string(h))
	cmd.SysProcAttr = procpuppet.AsNobody()
	broker := procpuppet.Start(t, cmd)
	broker.Line()
	wantBothRefuse(t, h, fmt.Sprint("belongs to user ", procpuppet.Nobody))

	// No mode stops root, so the broker itself must.
	conn, err := net.Dial("unix", Path(h))
	must.OK(t, err)
	defer conn.Close()
	if said, _ := io.ReadAll(conn); len(said) > 0 {
		t.Errorf("the broker answered %q", said)
	}
	if line := broker.Line(); !strings.Contains(line, "not the broker's user") {
		t.Error(line)
	}
}
