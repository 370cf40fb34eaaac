package procid

import (
	"errors"
	"io"
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Prepare is the Control function of a [net.ListenConfig]. macOS needs nothing set.
func Prepare(_, _ string, _ syscall.RawConn) error { return nil }

// Protect keeps the calling process from leaving a core file, and debuggers
// from attaching to it.
func Protect() error {
	return errors.Join(unix.PtraceDenyAttach(), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
}

func peerCredentials(socket int) (pid, uid int, err error) {
	peer, err := unix.GetsockoptXucred(socket, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err == nil {
		pid, err = unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	}
	if err != nil {
		return 0, 0, explainSocket(err)
	}
	return pid, int(peer.Uid), nil
}

// explainSocket knows that a socket whose other end is closed has no peer.
func explainSocket(err error) error {
	if errors.Is(err, unix.ENOTCONN) || errors.Is(err, unix.EINVAL) {
		return ErrExited
	}
	return err
}

// An auditToken is an audit_token_t. It names one run of one process, since the
// version changes with every fork and exec.
type auditToken struct {
	_       [5]uint32
	pid     int32
	_       uint32
	version int32
}

// peerToken names the process that last used the other end of the socket.
func peerToken(socket int) (token auditToken, err error) {
	size := uint32(unsafe.Sizeof(token))
	_, _, errno := syscall.Syscall6(syscall.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_LOCAL, unix.LOCAL_PEERTOKEN,
		uintptr(unsafe.Pointer(&token)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		return token, explainSocket(errno)
	}
	return token, nil
}

func pinPeer(socket, pid int) (*process, error) {
	token, err := peerToken(socket)
	if err != nil {
		return nil, err
	}
	p, err := pin(pid)
	if err == nil && token != p.token() {
		return nil, ErrHandedOver
	}
	return p, err
}

func (p *process) readFrom(conn *net.UnixConn, buffer []byte) (int, error) {
	n, err := conn.Read(buffer)
	if n == 0 {
		return 0, err
	}
	err = control(conn, func(socket int) error {
		token, err := peerToken(socket)
		if err == nil && token != p.token() {
			return ErrHandedOver
		}
		return err
	})
	switch {
	case errors.Is(err, ErrExited):
		return 0, io.EOF // nobody vouches for its last words
	case err != nil:
		return 0, err
	}
	return n, nil
}
