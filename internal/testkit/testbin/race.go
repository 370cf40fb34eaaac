package testbin

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// Race reports whether the tests were built with the race detector. If so, the
// programs that they run are built with it too.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// WatchRaces returns the environment under which a data race in a program, or
// in any that it starts, fails the test. Reports go to files, since a process
// that is killed has no exit code to give, and a grandchild's output is not ours.
// Call it before starting anything, so that its cleanup is the last to run.
func WatchRaces(t testing.TB) []string {
	t.Helper()
	if !Race() {
		return nil
	}
	dir, err := os.MkdirTemp("", "spoor-races")
	if err == nil {
		err = os.Chmod(dir, 0o777) // the programs may run as another user
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer os.RemoveAll(dir)
		reports, err := os.ReadDir(dir)
		if err != nil {
			t.Error(err)
		}
		for _, report := range reports {
			text, _ := os.ReadFile(filepath.Join(dir, report.Name())) // the test fails either way
			t.Errorf("a program had a data race:\n%s", text)
		}
	})
	// By default the detector holds up every exit for a second.
	return []string{"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(dir, "report")}
}

// checkStderr covers a program that runs without [WatchRaces].
func checkStderr(t testing.TB, stderr string) {
	t.Helper()
	if strings.Contains(stderr, "WARNING: DATA RACE") {
		t.Errorf("a program had a data race:\n%s", stderr)
	}
}
