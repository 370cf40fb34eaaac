package file

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestFailedWriteKeepsOldContent(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "f")
	if err := Write(path, []byte("old"), 0o640); err != nil {
		t.Fatal(err)
	}
	failure := errors.New("half way")
	err := WriteFunc(path, 0o600, func(w io.Writer) error {
		_, _ = w.Write([]byte("ne"))
		return failure
	})
	if !errors.Is(err, failure) {
		t.Fatalf("got %v", err)
	}
	got, _ := os.ReadFile(path)
	entries, _ := os.ReadDir(dir)
	info, _ := os.Stat(path)
	if string(got) != "old" || len(entries) != 1 || info.Mode().Perm() != 0o640 {
		t.Errorf("content %q, %d files, mode %v", got, len(entries), info.Mode())
	}
}
