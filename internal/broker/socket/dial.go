package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// ErrNotRunning means that nothing listens on the home's socket, or that there
// is no such home.
var ErrNotRunning = errors.New("the broker is not running")

// Dial connects to the home's broker. Before a byte is sent, it checks that the
// home is private, that the socket is the caller's, and that the listener is a
// process of the same user that holds the home's lock. It changes nothing.
func Dial(h home.Home) (*net.UnixConn, error) {
	dir, err := openFolder(h)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", ErrNotRunning, err)
	}
	if err != nil {
		return nil, err
	}
	defer dir.close()
	conn, err := dir.dial()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ECONNREFUSED) {
		return nil, hint.With(ErrNotRunning, "start it with: sp serve --home %q", h)
	}
	return conn, err
}

func (d *folder) dial() (*net.UnixConn, error) {
	before, err := d.statSocket()
	if err != nil {
		return nil, err
	}
	conn, err := d.connect()
	if err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", Path(d.home), err)
	}
	if err := d.checkListener(conn, idOf(&before)); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

func (d *folder) checkListener(conn *net.UnixConn, id fileID) error {
	pid, uid, err := procid.Credentials(conn)
	if err != nil {
		return err
	}
	holder, locked, err := d.lockHolder()
	if err != nil {
		return err
	}
	// A broker that stops removes its socket before it lets go of the lock.
	if after, err := d.statSocket(); err != nil {
		return err
	} else if idOf(&after) != id {
		return fs.ErrNotExist
	}
	// In a sandbox with its own PID namespace both ids are 0, which no process
	// inside that sandbox can imitate.
	if uid != os.Geteuid() || !locked || holder != pid {
		return hint.With(fmt.Errorf("process %d of user %d listens on %s, and is not this home's broker", pid, uid, Path(d.home)),
			"nothing was sent to it; find out what it is, stop it, and run 'sp serve'")
	}
	return nil
}
