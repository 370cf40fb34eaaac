package procid

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/procpuppet"
)

func TestMain(m *testing.M) {
	procpuppet.Main(m, map[string]func([]string) error{"agent": playAgent, "peer": playPeer, "heir": playHeir, "idle": playIdle})
}

// playAgent starts a peer, and then obeys its standard input.
func playAgent(args []string) error {
	if err := procpuppet.Command("peer", args[0]).Start(); err != nil {
		return err
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); fmt.Println("done") {
		switch orders.Text() {
		case "exit":
			return nil
		case "exec itself":
			return become(procpuppet.Command("idle"))
		case "exec cat":
			return become(exec.Command("cat"))
		case "hide":
			if err := Protect(); err != nil {
				return err
			}
		}
	}
	return nil
}

func become(cmd *exec.Cmd) error { return syscall.Exec(cmd.Path, cmd.Args, os.Environ()) }

// playPeer connects, and then obeys the socket until that closes.
func playPeer(args []string) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: args[0]})
	if err != nil {
		return err
	}
	socket, err := conn.File()
	if err != nil {
		return err
	}
	fmt.Fprintln(conn, "hello")
	heir := procpuppet.Command("heir")
	heir.Stdin, heir.Stdout = socket, socket
	for orders := bufio.NewScanner(conn); orders.Scan() && err == nil; {
		switch orders.Text() {
		case "hand over":
			return heir.Run()
		case "hand over and exit":
			return heir.Start()
		case "exec":
			if err = unix.Dup2(int(socket.Fd()), 0); err == nil {
				err = become(procpuppet.Command("idle"))
			}
		case "pass a file":
			_, _, err = conn.WriteMsgUnix([]byte("passed\n"), unix.UnixRights(int(socket.Fd())), nil)
		}
	}
	return err
}

// playHeir answers each line on a connection that it did not open.
func playHeir([]string) error {
	fmt.Println("heir")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println("heir")
	}
	return nil
}

func playIdle([]string) error {
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}

func listen(t *testing.T) *net.UnixListener {
	t.Helper()
	dir := must.Get(os.MkdirTemp("", "procid")) // t.TempDir can be too long for a socket
	t.Cleanup(func() { os.RemoveAll(dir) })
	config := net.ListenConfig{Control: Prepare}
	listener := must.Get(config.Listen(context.Background(), "unix", filepath.Join(dir, "s"))).(*net.UnixListener)
	t.Cleanup(func() { listener.Close() })
	must.OK(t, listener.SetDeadline(time.Now().Add(time.Minute)))
	return listener
}

// accept returns the next connection, once its peer has said hello.
func accept(t *testing.T, listener *net.UnixListener) *Conn {
	t.Helper()
	conn := must.Get(Attach(must.Get(listener.AcceptUnix())))
	t.Cleanup(func() { conn.Close() })
	must.OK(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if text, err := receive(conn); text != "hello\n" {
		t.Fatalf("the peer said %q, %v", text, err)
	}
	return conn
}

func receive(conn *Conn) (string, error) {
	buffer := make([]byte, 100)
	n, err := conn.Read(buffer)
	return string(buffer[:n]), err
}

func startAgent(t *testing.T, args ...string) (*procpuppet.Process, *Conn) {
	t.Helper()
	listener := listen(t)
	agent := procpuppet.Start(t, procpuppet.Command("agent", append([]string{listener.Addr().String()}, args...)...))
	return agent, accept(t, listener)
}

func identify(t *testing.T, conn *Conn) *Agent {
	t.Helper()
	agent, err := conn.Identify()
	must.OK(t, err)
	t.Cleanup(agent.Close)
	return agent
}

func waitForEnd(agent *Agent) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return agent.Wait(ctx)
}
