// Package plaindisk makes a folder behave, for one program, like a USB stick or a
// network share. It needs no mount and no privilege: a seccomp filter hands the
// program's calls to the test, which answers in the disk's place.
package plaindisk

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// A Disk is a folder, and the errors that calls below it get. Zero lets a call through.
type Disk struct {
	Dir string
	// SyncDir answers the fsync of a folder.
	SyncDir unix.Errno
	// Chmod answers fchmod, and the file gets mode 0755, as on exFAT.
	Chmod unix.Errno
	// Link answers linkat.
	Link unix.Errno
}

// Run runs cmd to its end.
func (d Disk) Run(t testing.TB, cmd *exec.Cmd) testbin.Output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	done := make(chan error)
	go func() {
		// The filter binds this thread and its children. The thread is never
		// unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		done <- d.runFiltered(cmd)
	}()
	if err := <-done; cmd.ProcessState == nil {
		must.OK(t, err)
	}
	return testbin.Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (d Disk) runFiltered(cmd *exec.Cmd) error {
	listener, err := listen(unix.SYS_FSYNC, unix.SYS_FCHMOD, unix.SYS_LINKAT)
	if err != nil {
		return fmt.Errorf("installing a seccomp filter: %w", err)
	}
	go d.serve(listener)
	return cmd.Run()
}

// listen returns a descriptor from which the named system calls can be read.
func listen(calls ...uint32) (int, error) {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range calls {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(fd), nil
}

// call and answer are the kernel's seccomp_notif and seccomp_notif_resp.
type call struct {
	id     uint64
	thread uint32
	_      uint32
	number int32
	_      uint32
	_      uint64
	args   [6]uint64
}

type answer struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// serve answers calls until the last thread under the filter has ended.
func (d Disk) serve(listener int) {
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err != nil {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var c call
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&c))); errno != 0 {
			continue
		}
		a := answer{id: c.id, errno: -int32(d.refusal(c))}
		if a.errno == 0 {
			a.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
		}
		// This fails if a signal interrupted the call, which is then made again.
		_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&a)))
	}
}

func (d Disk) refusal(c call) unix.Errno {
	path, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", c.thread, int32(c.args[0])))
	if err != nil || !strings.HasPrefix(path+"/", d.Dir+"/") {
		return 0
	}
	switch info, err := os.Stat(path); {
	case c.number == unix.SYS_LINKAT:
		return d.Link
	case c.number == unix.SYS_FCHMOD && d.Chmod != 0 && os.Chmod(path, 0o755) == nil:
		return d.Chmod
	case c.number == unix.SYS_FSYNC && err == nil && info.IsDir():
		return d.SyncDir
	}
	return 0
}
