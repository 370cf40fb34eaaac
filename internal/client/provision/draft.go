package provision

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// exists counts a file that cannot be examined as one that is there.
func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// newDraft returns an empty folder in the home.
func newDraft(h home.Home, name string) (home.Home, error) {
	draft := h.Path(name)
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	if err := os.Mkdir(draft, 0o700); err != nil {
		return "", err
	}
	return home.Home(draft), file.SyncDir(string(h))
}

func removeFiles(h home.Home, paths []string) error {
	for _, path := range paths {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return file.SyncDir(string(h))
}

// moveAll moves those of the paths that exist into a folder. Each move is
// durable before the next.
func moveAll(paths []string, to home.Home) error {
	for _, path := range paths {
		if !exists(path) {
			continue
		}
		if err := os.Rename(path, to.Path(filepath.Base(path))); err != nil {
			return err
		}
		if err := errors.Join(file.SyncDir(string(to)), file.SyncDir(filepath.Dir(path))); err != nil {
			return err
		}
	}
	return nil
}
