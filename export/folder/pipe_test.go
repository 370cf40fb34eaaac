//go:build unix

package folder_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestPipeDoesNotBlock(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	if content, err := folder.New(dir).Get(t.Context(), "pipe", "", 10); err != nil || len(content) > 0 {
		t.Errorf("as an object: %q, %v", content, err)
	}
	if _, err := folder.New(dir).Get(t.Context(), "pipe/a", "", 10); err == nil {
		t.Error("a pipe passed for a folder")
	}
}
