package trust

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// An Editor holds a trust file against other editors until it is closed.
type Editor struct {
	*checkpoint.Trust
	path string
	lock *flock.Flock
}

// Edit locks and reads the trust file at path.
func Edit(path string) (*Editor, error) {
	if _, err := Read(path); err != nil { // before a lock file is left beside a wrong path
		return nil, err
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, err
	}
	e := &Editor{path: path, lock: flock.New(filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".lock"))}
	if err := e.lock.Lock(); err != nil {
		return nil, fmt.Errorf("locking the trust file: %w", err)
	}
	if e.Trust, err = Read(path); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Save replaces the file, atomically and durably.
func (e *Editor) Save() error {
	data, err := e.Encode()
	if err != nil {
		return err
	}
	info, err := os.Stat(e.path)
	if err != nil {
		return err
	}
	return file.Write(e.path, data, info.Mode().Perm())
}

// AddKey saves the file with one more key, and reports whether that was new.
func (e *Editor) AddKey(verifierKey string) (bool, error) {
	if e.HasKey(verifierKey) {
		return false, nil
	}
	e.Keys = append(e.Keys, verifierKey)
	return true, e.Save()
}

// Acknowledge puts an object's name on the list of those to skip, or takes it
// off. It does not save.
func (e *Editor) Acknowledge(name string, on bool) error {
	switch listed := e.Acknowledges(name); {
	case strings.TrimSpace(name) == "":
		return exit.Usagef("NAME is empty")
	case !on && !listed:
		return hint.With(fmt.Errorf("%s is not acknowledged, so nothing was changed", name), `the trust file lists the names under "acknowledged"`)
	case !on:
		e.Acknowledged = slices.DeleteFunc(e.Acknowledged, func(other string) bool { return other == name })
	case !listed:
		e.Acknowledged = append(e.Acknowledged, name)
	}
	return nil
}

// Close lets the next editor in.
func (e *Editor) Close() {
	_ = e.lock.Close() // the lock ends with the process at the latest
}
