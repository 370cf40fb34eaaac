// Package procid learns from the kernel which process is at the other end of a
// Unix socket, and which process started it.
//
// A process is pinned before anything is read about it, and checked again
// afterwards, so every fact belongs to one run of one program even if its
// process id is used again.
package procid

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"
	"syscall"

	"github.com/spoor-audit/spoor/internal/event"
)

// ErrHandedOver means that a connection is used by another process or program
// than the one that opened it.
var ErrHandedOver = errors.New("the connection was handed to another process")

// A Conn is an accepted connection, tied to the process that opened it.
type Conn struct {
	net.Conn
	unix     *net.UnixConn
	peer     *process
	pid, uid int
}

// Attach pins the peer of conn, whose listener must have been made with
// [Prepare]. It takes over conn only if it succeeds.
func Attach(conn *net.UnixConn) (*Conn, error) {
	pid, uid, err := Credentials(conn)
	if err != nil {
		return nil, err
	}
	c := &Conn{Conn: conn, unix: conn, pid: pid, uid: uid}
	err = control(conn, func(fd int) (err error) {
		c.peer, err = pinPeer(fd, pid)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot pin process %d: %w", pid, err)
	}
	return c, nil
}

// Credentials returns the process and user at the other end of conn. The
// process id is 0 if that process is outside the caller's PID namespace.
func Credentials(conn *net.UnixConn) (pid, uid int, err error) {
	err = control(conn, func(fd int) (err error) {
		pid, uid, err = peerCredentials(fd)
		return err
	})
	if err != nil {
		return 0, 0, fmt.Errorf("cannot learn who is at the other end of the socket: %w", err)
	}
	return pid, uid, nil
}

// Read returns only bytes that the pinned process wrote. If another process
// wrote them, it returns [ErrHandedOver].
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return c.peer.readFrom(c.unix, p)
}

// Close closes the connection and releases its process.
func (c *Conn) Close() error {
	err := c.Conn.Close()
	c.peer.close()
	return err
}

// Actor describes the peer without hashing anything. Executable is empty if
// the peer has exited, or hides it by being non-dumpable.
func (c *Conn) Actor() event.Actor {
	path, _ := c.peer.path()
	return event.Actor{UID: c.uid, User: userName(c.uid), PID: c.pid, Executable: path}
}

// Self describes the calling process.
func Self() event.Actor {
	path, _ := os.Executable()
	return event.Actor{UID: os.Geteuid(), User: userName(os.Geteuid()), PID: os.Getpid(), Executable: path}
}

var userNames sync.Map // uid to name

func userName(uid int) string {
	if name, ok := userNames.Load(uid); ok {
		return name.(string)
	}
	account, err := user.LookupId(strconv.Itoa(uid))
	if err != nil {
		return ""
	}
	userNames.Store(uid, account.Username)
	return account.Username
}

// control runs f while the descriptor cannot be closed and its number reused.
func control(file syscall.Conn, f func(fd int) error) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return controlRaw(raw, f)
}

func controlRaw(raw syscall.RawConn, f func(fd int) error) (err error) {
	if failed := raw.Control(func(fd uintptr) { err = f(int(fd)) }); failed != nil {
		return failed
	}
	return err
}
