package procid

import (
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// Prepare is the Control function of a [net.ListenConfig]. It makes the kernel
// name the writer of all that arrives; set any later, it would miss some.
func Prepare(_, _ string, listener syscall.RawConn) error {
	return controlRaw(listener, func(fd int) error { return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1) })
}

// Protect makes the calling process non-dumpable: it leaves no core file, and
// other processes of its user cannot attach to it or read its memory.
func Protect() error {
	return errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}))
}

func peerCredentials(socket int) (pid, uid int, err error) {
	peer, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, 0, err
	}
	return int(peer.Pid), int(peer.Uid), nil
}

func pinPeer(socket, pid int) (*process, error) {
	pidfd, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_PEERPIDFD)
	switch {
	case errors.Is(err, unix.ENOPROTOOPT):
		// Before Linux 6.5 the id may already be another process's. That one
		// gains nothing unless it also writes the requests, which answer a
		// nonce sent after this point; readFrom sees to that.
		return pin(pid)
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.EINVAL):
		return nil, ErrExited
	case err != nil:
		return nil, err
	}
	defer unix.Close(pidfd)
	p, err := pin(pid)
	if err != nil {
		return nil, err
	}
	// If the peer lives now, the id was its own a moment ago.
	if err := unix.PidfdSendSignal(pidfd, 0, nil, 0); err != nil {
		p.close()
		return nil, ErrExited
	}
	return p, nil
}

// readFrom reads what p wrote. The kernel never joins the bytes of two writers
// in one read, and drops passed descriptors since there is no room for them.
func (p *process) readFrom(conn *net.UnixConn, buffer []byte) (int, error) {
	ancillary := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, ancillaryBytes, _, _, err := conn.ReadMsgUnix(buffer, ancillary)
	if errors.Is(err, io.EOF) || err == nil && n == 0 {
		return 0, io.EOF
	}
	if err != nil {
		return 0, err
	}
	messages, err := unix.ParseSocketControlMessage(ancillary[:ancillaryBytes])
	if err != nil || len(messages) == 0 {
		return 0, ErrHandedOver
	}
	writer, err := unix.ParseUnixCredentials(&messages[0])
	if err != nil || int(writer.Pid) != p.pid {
		return 0, ErrHandedOver
	}
	// Once p is gone its id proves nothing, so its last words are not heard.
	if !p.exists() {
		return 0, io.EOF
	}
	return n, nil
}
