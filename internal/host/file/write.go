// Package file reads small text files as people really save them, and writes
// files so that a crash leaves the old content or the new, and never a mix.
package file

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Write replaces the file at path with data, as durably as its disk allows. It
// works on a disk that keeps no modes or cannot sync a folder, such as exFAT or
// an SMB share. After writing a secret, ask [Exposed].
func Write(path string, data []byte, mode fs.FileMode) error {
	return WriteFunc(path, mode, content(data))
}

// WriteFunc is [Write] for what fill writes. If fill fails, the file stays as it was.
func WriteFunc(path string, mode fs.FileMode, fill func(io.Writer) error) error {
	return replace(path, mode, fill, unlessUnsupported)
}

// WriteStrict is [Write] for the vault and the keys of a home. It fails on a disk
// that refuses to set the mode or to sync the folder.
func WriteStrict(path string, data []byte, mode fs.FileMode) error {
	return replace(path, mode, content(data), func(err error) error { return err })
}

// SyncDir makes the entries of a folder durable, if its disk can.
func SyncDir(dir string) error { return unlessUnsupported(syncDir(dir)) }

// Exposed reports whether path is a plain file whose mode lets other users read it.
func Exposed(path string) bool {
	info, err := os.Lstat(path)
	// Windows has access lists, and makes up a mode.
	return err == nil && runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode()&0o044 != 0
}

func content(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// replace passes the errors of the two steps that not every disk has through excuse.
func replace(path string, mode fs.FileMode, fill func(io.Writer) error, excuse func(error) error) error {
	dir := filepath.Dir(path)
	name := filepath.Join(dir, "."+filepath.Base(path)+"."+rand.Text()[:10])
	// Some disks take a mode only here. Chmod then undoes the umask.
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	if err = fill(draft); err == nil {
		err = errors.Join(excuse(draft.Chmod(mode)), draft.Sync())
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(name, path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return excuse(syncDir(dir))
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder opened for reading cannot be flushed there
	}
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// unlessUnsupported drops the errors by which a disk says that it does not offer
// an operation. One that says that it tried and failed, such as EIO, stays.
func unlessUnsupported(err error) error {
	for _, refusal := range []error{errors.ErrUnsupported, fs.ErrPermission, syscall.EINVAL, syscall.EBADF} {
		if errors.Is(err, refusal) {
			return nil
		}
	}
	return err
}
