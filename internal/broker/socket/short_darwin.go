package socket

import (
	"fmt"
	"runtime"
	"syscall"
)

// withShortPath calls use with a short path to a name in an open folder. It
// does so on a thread with a working directory of its own, so that the rest of
// the process sees no change.
func withShortPath(dir int, name string, use func(path string) error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so no other goroutine gets this thread
		if _, _, errno := syscall.Syscall(syscall.SYS___PTHREAD_FCHDIR, uintptr(dir), 0, 0); errno != 0 {
			done <- fmt.Errorf("pthread_fchdir: %w", errno)
			return
		}
		done <- use(name)
	}()
	return <-done
}
