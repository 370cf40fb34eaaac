package chain

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// ErrLocked means that another writer has the journal.
var ErrLocked = errors.New("another process is writing this journal")

const lockPath = "journal.lock"

// A Disk is the folder that a [Writer] works in. The journal is its subfolder
// "journal"; the seal key, the lock and unfinished bytes lie beside that.
// Names are slash-separated, as in fs.FS.
type Disk interface {
	fs.FS
	// Lock takes the writer's lock, or fails with [ErrLocked].
	Lock() (io.Closer, error)
	// OpenWrite opens a file for writing, and creates it if need be.
	OpenWrite(name string) (DiskFile, error)
	// Mkdir creates a folder unless it exists.
	Mkdir(name string) error
	Rename(from, to string) error
	Remove(name string) error
	// SyncDir makes the entries of a folder durable.
	SyncDir(name string) error
}

// A DiskFile is a file open for writing.
type DiskFile interface {
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	Sync() error
}

// Dir returns the Disk for a folder of the operating system.
func Dir(path string) Disk { return osDisk{os.DirFS(path), path} }

type osDisk struct {
	fs.FS
	root string
}

func (d osDisk) path(name string) string { return filepath.Join(d.root, filepath.FromSlash(name)) }

// Lstat and ReadLink implement fs.ReadLinkFS, so that links are seen as links.
func (d osDisk) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(d.FS, name) }
func (d osDisk) ReadLink(name string) (string, error)   { return fs.ReadLink(d.FS, name) }

func (d osDisk) Lock() (io.Closer, error) {
	lock := flock.New(d.path(lockPath))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the journal: %w", err)
	} else if !locked {
		return nil, ErrLocked
	}
	return lock, nil
}

func (d osDisk) OpenWrite(name string) (DiskFile, error) {
	if err := expectType(d.FS, name, 0); errors.Is(err, ErrNotRegular) {
		return nil, err
	}
	// The writer reads back through the same descriptor, whatever becomes of the name.
	return os.OpenFile(d.path(name), os.O_RDWR|os.O_CREATE, 0o600)
}

func (d osDisk) Mkdir(name string) error      { return os.MkdirAll(d.path(name), 0o700) }
func (d osDisk) Rename(from, to string) error { return os.Rename(d.path(from), d.path(to)) }
func (d osDisk) Remove(name string) error     { return os.Remove(d.path(name)) }

func (d osDisk) SyncDir(name string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder opened for reading cannot be flushed there
	}
	dir, err := os.Open(d.path(name))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// writeDurably gives a file the content of r, and syncs it.
func writeDurably(disk Disk, name string, r io.Reader) error {
	f, err := disk.OpenWrite(name)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.NewOffsetWriter(f, 0), r)
	if err == nil {
		err = f.Truncate(size)
	}
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
