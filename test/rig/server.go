package rig

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// FreeAddress returns a loopback address with a port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Listening is a readiness check for [Start].
func Listening(address string) func(string) bool {
	return func(string) bool {
		conn, err := net.DialTimeout("tcp", address, time.Second)
		return err == nil && conn.Close() == nil
	}
}

// Start runs a server until the test ends, and waits until ready, which gets
// the server's output so far, says so. It returns a function that stops it.
func Start(t testing.TB, cmd *exec.Cmd, ready func(output string) bool) (stop func()) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // a killed server always reports an error
		close(exited)
	}()
	stop = func() {
		_ = cmd.Process.Kill() // it may be gone already
		<-exited
	}
	t.Cleanup(stop)

	for deadline := time.After(90 * time.Second); ; {
		output, err := os.ReadFile(log.Name())
		if err != nil {
			t.Fatal(err)
		}
		if ready(string(output)) {
			return stop
		}
		select {
		case <-exited:
			t.Fatalf("%s exited before it was ready:\n%s", cmd.Path, output)
		case <-deadline:
			t.Fatalf("%s did not become ready:\n%s", cmd.Path, output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
