// Package folder is the store that keeps objects as files, for a network
// share, a removable disk or a folder that is synced elsewhere.
package folder

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	// draftPrefix marks a file that is still being written, or whose writer was killed.
	draftPrefix = ".draft-"
	// maxEntries keeps a flood of files from filling memory.
	maxEntries = 2_000_000
)

var errNotFolder = errors.New("is not a folder")

// New returns the store in dir, which the first Add creates. Links inside dir
// are never followed out of it.
func New(dir string) export.Store { return store(dir) }

type store string

func (s store) String() string { return string(s) }

func (s store) List(ctx context.Context, dir string) iter.Seq2[export.Object, error] {
	return func(yield func(export.Object, error) bool) {
		if err := s.list(ctx, dir, func(o export.Object) bool { return yield(o, nil) }); err != nil {
			yield(export.Object{}, err)
		}
	}
}

func (s store) list(ctx context.Context, dir string, yield func(export.Object) bool) error {
	root, err := s.openDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	names, err := sortedNames(root)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		if strings.HasPrefix(name, draftPrefix) {
			continue
		}
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // a copy tool has renamed its draft
		} else if err != nil {
			return err
		}
		if !yield(export.Object{Name: path.Join(dir, name), Stored: info.ModTime(), Folder: info.IsDir()}) {
			break
		}
	}
	return nil
}

// InTheWay finds a file in the place of dir.
func (s store) InTheWay(_ context.Context, dir string) ([]export.Object, error) {
	if info, err := os.Stat(filepath.Join(string(s), dir)); err == nil && !info.IsDir() && dir != "." {
		return []export.Object{{Name: dir}}, nil
	}
	return nil, nil // whatever else is wrong, a listing says so
}

// openDir looks before it opens, since opening a pipe would block.
func (s store) openDir(dir string) (*os.Root, error) {
	if info, err := os.Stat(string(s)); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", string(s))
	}
	root, err := os.OpenRoot(string(s))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s %w", dir, errNotFolder)
	}
	return root.OpenRoot(dir)
}

func sortedNames(root *os.Root) ([]string, error) {
	f, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var names []string
	for len(names) <= maxEntries {
		more, err := f.Readdirnames(4096)
		names = append(names, more...)
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return names, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("%s has more than %d entries, which is the limit", root.Name(), maxEntries)
}

func (s store) Get(ctx context.Context, name, _ string, limit int) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	root, err := s.openDir(path.Dir(name))
	if errors.Is(err, errNotFolder) {
		return nil, fmt.Errorf("%w: %w", err, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	defer root.Close()
	// A link, a pipe or a device takes the name but has no content.
	if info, err := root.Lstat(path.Base(name)); err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	f, err := root.Open(path.Base(name))
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)))
}

func (s store) Add(ctx context.Context, name string, content []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	root, err := s.openDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.makeDir(dir); err == nil {
			root, err = s.openDir(dir)
		}
	}
	if err != nil {
		return err
	}
	defer root.Close()

	draft := draftPrefix + rand.Text()
	defer func() { _ = root.Remove(draft) }() // a draft left behind is never listed
	if err := writeDraft(root, draft, content); err != nil {
		return err
	}
	if err := publish(root, draft, base); err != nil {
		return err
	}
	return file.SyncDir(filepath.Join(string(s), dir))
}

// makeDir creates dir and its parents durably.
func (s store) makeDir(dir string) error {
	if err := os.MkdirAll(string(s), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(string(s))
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.MkdirAll(dir, 0o777)
	for err == nil && dir != "." {
		dir = path.Dir(dir)
		err = file.SyncDir(filepath.Join(string(s), dir))
	}
	return err
}

func writeDraft(root *os.Root, name string, content []byte) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if _, err = f.Write(content); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// publish gives the draft its name, unless that is taken. A hard link does so
// in one step; exFAT and some network shares have none.
func publish(root *os.Root, draft, name string) error {
	err := root.Link(draft, name)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	if _, err := root.Lstat(name); err == nil {
		return &fs.PathError{Op: "add", Path: name, Err: fs.ErrExist}
	}
	return root.Rename(draft, name)
}
