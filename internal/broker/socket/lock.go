package socket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/hint"
)

// The lock is a POSIX record lock, since the kernel tells anyone who holds
// one. That is how a client knows the broker, whose executable is hidden.
//
// A process loses such a lock when it closes any descriptor of the file, so it
// keeps a list of the locks that it holds and does not open those again.
var (
	heldMu sync.Mutex
	held   = map[fileID]bool{}
)

type lock struct {
	fd int
	id fileID
}

func (d *folder) holdsLock() bool {
	var stat unix.Stat_t
	return unix.Fstatat(d.fd, lockName, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && held[idOf(&stat)]
}

func (d *folder) openLock(flags int) (*lock, error) {
	path := d.home.Path(lockName)
	fd, err := unix.Openat(d.fd, lockName, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err == nil {
		var stat unix.Stat_t
		if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG {
			return &lock{fd, idOf(&stat)}, nil
		}
		unix.Close(fd)
	} else if !errors.Is(err, unix.ELOOP) && !errors.Is(err, unix.EISDIR) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return nil, hint.With(fmt.Errorf("%s is not a plain file", path), "Spoor did not make it; find out what did, and move it away")
}

func (d *folder) takeLock() (*lock, error) {
	heldMu.Lock()
	defer heldMu.Unlock()
	if d.holdsLock() {
		return nil, d.alreadyRunning(os.Getpid())
	}
	l, err := d.openLock(unix.O_RDWR | unix.O_CREAT)
	if err != nil {
		return nil, err
	}
	if err = unix.FcntlFlock(uintptr(l.fd), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err == nil {
		held[l.id] = true
		return l, nil
	}
	defer unix.Close(l.fd)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		pid, _, _ := l.holder() // only for the message
		return nil, d.alreadyRunning(pid)
	}
	return nil, &fs.PathError{Op: "lock", Path: d.home.Path(lockName), Err: err}
}

func (d *folder) alreadyRunning(pid int) error {
	return hint.With(fmt.Errorf("%w for %s, as process %d", ErrRunning, d.home, pid), "see 'sp status'; to start anew, stop that process first")
}

// release leaves the file: removing it would let two brokers lock two files.
func (l *lock) release() {
	heldMu.Lock()
	defer heldMu.Unlock()
	delete(held, l.id)
	unix.Close(l.fd)
}

func (l *lock) holder() (pid int, locked bool, err error) {
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(uintptr(l.fd), unix.F_GETLK, &probe)
	return int(probe.Pid), err == nil && probe.Type != unix.F_UNLCK, err
}

func (d *folder) lockHolder() (pid int, locked bool, err error) {
	heldMu.Lock()
	defer heldMu.Unlock()
	if d.holdsLock() {
		return os.Getpid(), true, nil
	}
	l, err := d.openLock(unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer unix.Close(l.fd)
	return l.holder()
}
