// Package socket is the broker's endpoint: a Unix socket at a fixed name in the
// home, and a lock that says which process may listen on it.
package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
)

const (
	socketName = "broker.sock"
	lockName   = "broker.lock"
)

// Path returns the path of the home's socket.
func Path(h home.Home) string { return h.Path(socketName) }

// A folder is an open home that only the calling user can enter.
type folder struct {
	home home.Home
	fd   int
}

// CheckHome returns an error unless the home is the caller's, with mode 0700.
// If there is no home, the error matches [fs.ErrNotExist].
func CheckHome(h home.Home) error {
	dir, err := openFolder(h)
	if err == nil {
		dir.close()
	}
	return err
}

func openFolder(h home.Home) (*folder, error) {
	fd, err := unix.Open(string(h), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(fmt.Errorf("there is no home at %s: %w", h, err), "run 'sp init', or give --home")
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot open the home %s: %w", h, err), "the home must be a folder of your own; give --home")
	}
	dir := &folder{h, fd}
	if err := dir.checkPrivate(); err != nil {
		dir.close()
		return nil, err
	}
	return dir, nil
}

func (d *folder) checkPrivate() error {
	var stat unix.Stat_t
	if err := unix.Fstat(d.fd, &stat); err != nil {
		return err
	}
	if int(stat.Uid) != os.Geteuid() {
		return hint.With(fmt.Errorf("the home %s belongs to user %d, and you are user %d", d.home, stat.Uid, os.Geteuid()),
			"run sp as that user, or give --home")
	}
	if stat.Mode&0o077 != 0 {
		return hint.With(fmt.Errorf("the home %s has mode %04o, which lets other users in", d.home, stat.Mode&0o777),
			"run: chmod 700 %q", d.home)
	}
	return nil
}

func (d *folder) close() { unix.Close(d.fd) }

// A fileID tells a file from one that later takes its name.
type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID {
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is narrower on macOS
}

// statSocket returns an error unless a socket of the caller's has the socket's name.
func (d *folder) statSocket() (stat unix.Stat_t, err error) {
	if err := unix.Fstatat(d.fd, socketName, &stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return stat, &fs.PathError{Op: "stat", Path: Path(d.home), Err: err}
	}
	switch {
	case stat.Mode&unix.S_IFMT == unix.S_IFLNK:
		err = errors.New("is a symbolic link")
	case stat.Mode&unix.S_IFMT != unix.S_IFSOCK:
		err = errors.New("is not a socket")
	case int(stat.Uid) != os.Geteuid():
		err = fmt.Errorf("belongs to user %d", stat.Uid)
	default:
		return stat, nil
	}
	return stat, hint.With(fmt.Errorf("%s %w", Path(d.home), err), "Spoor did not make it; find out what did, and move it away")
}

// withAddress calls use with an address for the socket that fits in a
// sockaddr_un, however deep the home is.
func (d *folder) withAddress(use func(*net.UnixAddr) error) error {
	byPath := func(path string) error { return use(&net.UnixAddr{Net: "unix", Name: path}) }
	if path := Path(d.home); len(path) < len(unix.RawSockaddrUnix{}.Path) {
		return byPath(path)
	}
	return withShortPath(d.fd, socketName, byPath)
}

func (d *folder) connect() (conn *net.UnixConn, err error) {
	err = d.withAddress(func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	return conn, err
}
