package rig

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// FreeAddress returns a loopback address with a port that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	must.OK(t, err)
	return address
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return listener.Addr().String(), nil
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
	stop, err := launch(cmd, t.TempDir(), ready)
	must.OK(t, err)
	t.Cleanup(stop)
	return stop
}

// launch keeps the server's output in dir. With an error, nothing is left running.
func launch(cmd *exec.Cmd, dir string, ready func(output string) bool) (stop func(), err error) {
	log, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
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
	for deadline := time.After(90 * time.Second); ; {
		output, _ := os.ReadFile(log.Name()) // none is not ready
		if ready(string(output)) {
			return stop, nil
		}
		select {
		case <-exited:
			return nil, fmt.Errorf("%s exited before it was ready:\n%s", cmd.Path, output)
		case <-deadline:
			stop()
			return nil, fmt.Errorf("%s did not become ready:\n%s", cmd.Path, output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// MinIO starts a server with its files in dir, and these keys for its administrator.
func MinIO(dir, id, secret string) (address string, stop func(), err error) {
	program, err := Conda("minio-server", "minio")
	if err != nil {
		return "", nil, err
	}
	if address, err = freeAddress(); err != nil {
		return "", nil, err
	}
	cmd := exec.Command(program, "server", "--quiet", "--address", address, filepath.Join(dir, "data"))
	cmd.Env = []string{"HOME=" + dir, "MINIO_ROOT_USER=" + id, "MINIO_ROOT_PASSWORD=" + secret, "MINIO_UPDATE=off", "MINIO_BROWSER=off"}
	stop, err = launch(cmd, dir, func(string) bool {
		resp, err := http.Get("http://" + address + "/minio/health/cluster")
		return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
	})
	return address, stop, err
}
