package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// ErrRunning means that the home has a broker already.
var ErrRunning = errors.New("a broker is already running")

// A Listener is a home's socket, with the lock that makes it the broker's.
type Listener struct {
	dir      *folder
	lock     *lock
	listener *net.UnixListener
	id       fileID
	closing  sync.Once
}

// Listen takes the home's lock, clears away a dead socket, and listens.
func Listen(h home.Home) (*Listener, error) {
	dir, err := openFolder(h)
	if err != nil {
		return nil, err
	}
	l := &Listener{dir: dir}
	if l.lock, err = dir.takeLock(); err != nil {
		dir.close()
		return nil, err
	}
	if err = dir.removeDeadSocket(); err == nil {
		err = l.bind()
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// removeDeadSocket takes a refused connection for proof. The lock alone is
// none: someone may have deleted the file that a live broker has locked.
func (d *folder) removeDeadSocket() error {
	if _, err := d.statSocket(); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	conn, err := d.connect()
	if errors.Is(err, unix.ECONNREFUSED) {
		return unix.Unlinkat(d.fd, socketName, 0)
	}
	if err != nil {
		return hint.With(fmt.Errorf("cannot tell whether %s is in use: %w", Path(d.home), err), "if no broker is running, remove it")
	}
	defer conn.Close()
	pid, _, err := procid.Credentials(conn)
	if err != nil {
		return err
	}
	return d.alreadyRunning(pid)
}

func (l *Listener) bind() error {
	err := l.dir.withAddress(func(address *net.UnixAddr) (err error) {
		config := net.ListenConfig{Control: procid.Prepare}
		listener, err := config.Listen(context.Background(), "unix", address.Name)
		l.listener, _ = listener.(*net.UnixListener)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot listen on %s: %w", Path(l.dir.home), err)
	}
	// Go would unlink whatever has the name by then.
	l.listener.SetUnlinkOnClose(false)
	stat, err := l.dir.statSocket()
	if err != nil {
		return err
	}
	l.id = idOf(&stat)
	// Until now the folder's mode has kept other users out.
	return unix.Fchmodat(l.dir.fd, socketName, 0o600, 0)
}

// A RefusedError is a connection that [Listener.Accept] turned away. The
// listener goes on working.
type RefusedError struct {
	PID, UID int
	Err      error
}

func (e *RefusedError) Unwrap() error { return e.Err }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("refused process %d of user %d: %v", e.PID, e.UID, e.Err)
}

// ErrOtherUser is why a process of another user is refused, even root's.
var ErrOtherUser = errors.New("it is not the broker's user")

// Accept returns the next connection from a process of the caller's user, or a
// [*RefusedError]. It passes over a peer that has exited already.
func (l *Listener) Accept() (*procid.Conn, error) {
	for {
		conn, err := l.listener.AcceptUnix()
		if err != nil {
			return nil, err
		}
		attached, err := admit(conn)
		if err == nil {
			return attached, nil
		}
		conn.Close()
		if !errors.Is(err, procid.ErrExited) {
			return nil, err
		}
	}
}

func admit(conn *net.UnixConn) (attached *procid.Conn, err error) {
	pid, uid, err := procid.Credentials(conn)
	if err == nil && uid != os.Geteuid() {
		err = ErrOtherUser
	}
	if err == nil {
		attached, err = procid.Attach(conn)
	}
	if err != nil {
		return nil, &RefusedError{pid, uid, err}
	}
	return attached, nil
}

// Close stops listening, removes the socket if it is still this listener's,
// and releases the lock.
func (l *Listener) Close() (err error) {
	l.closing.Do(func() {
		if l.listener != nil {
			// While the socket is open, no other file can have its inode.
			if stat, statErr := l.dir.statSocket(); statErr == nil && idOf(&stat) == l.id {
				err = unix.Unlinkat(l.dir.fd, socketName, 0)
			}
			err = errors.Join(err, l.listener.Close())
		}
		l.lock.release()
		l.dir.close()
	})
	return err
}
