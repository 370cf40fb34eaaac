package chain

import (
	"bytes"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"time"
)

// rereadDelay is how often the content of a segment that grows is read back. A
// change in the instant of the writer's own write leaves no trace in the times.
const rereadDelay = time.Minute

// A DisplacedError ends a writer whose files something else has deleted,
// replaced or changed. Writes to them would still succeed, and reach no verifier.
type DisplacedError struct {
	Path   string
	Change string // such as "was replaced"
	// RescueErr says why [Options.Refuge] did not get a true copy of the records.
	RescueErr error
}

func (e *DisplacedError) Error() string { return e.Path + " " + e.Change }

// A watch knows how the writer's files looked when they were last right. It
// needs the writer's ioMu.
type watch struct {
	disk   osDisk
	prefix string // the disk's path, to which a name can be added
	// active is false while the journal is opened or created.
	active bool

	lock, key, head fs.FileInfo
	folders         [2]fs.FileInfo
	segments        [2]watchedSegment
	reread          time.Time
}

type watchedSegment struct {
	name    string
	seen    fs.FileInfo
	content hash.Hash // of all that the file must hold
	grown   bool      // since it was last read back
}

// Check returns a [*DisplacedError], and ends the writer, unless its files are
// the ones that a verifier would open and hold what it wrote. Every commit
// checks this, so call it only to notice sooner. It covers the head, the last
// pair, the seal key and the lock, and only on a Disk from [Dir].
func (w *Writer) Check() error {
	w.ioMu.Lock()
	defer w.ioMu.Unlock()
	if err := w.Err(); err != nil {
		return err
	}
	err := w.checkFiles()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failOnDisk(err)
}

// forgetGrown makes the next check read the segments that were written to.
func (t *watch) forgetGrown() {
	t.reread = time.Now()
	for j := range t.segments {
		if s := &t.segments[j]; s.grown {
			s.seen = nil
		}
	}
}

// checkFiles costs one stat for each name. It reads a file only if its times
// have moved, so that a backup tool which merely touches one does no harm.
func (w *Writer) checkFiles() error {
	t := w.watch
	if t == nil || !t.active {
		return nil
	}
	if time.Since(t.reread) >= rereadDelay {
		t.forgetGrown()
	}
	for _, j := range Journals {
		if err := t.checkFolder(j, w.segments.pair.First); err != nil {
			return err
		}
		if err := w.segments.check(j); err != nil {
			return err
		}
	}
	// The writer replaces the head by name, so any file with its bytes will do.
	if err := t.checkFile(JournalPath+"/"+HeadPath, nil, &t.head, w.headIsIntact); err != nil {
		return err
	}
	if err := t.checkFile(SealKeyPath, w.keys.file, &t.key, w.keys.isIntact); err != nil {
		return err
	}
	now, err := t.stat(lockPath)
	if err == nil && !os.SameFile(now, t.lock) {
		return t.displaced(lockPath, "was replaced")
	}
	return err
}

func (w *Writer) headIsIntact() (bool, error) {
	journal, err := fs.Sub(w.disk, JournalPath) // which may be a link
	if err != nil {
		return false, err
	}
	f, err := OpenFile(journal, HeadPath)
	if err != nil {
		return false, err
	}
	defer f.Close()
	found, err := io.ReadAll(io.NewSectionReader(f, 0, int64(len(w.head))+1))
	return bytes.Equal(found, w.head), err
}

// checkFolder looks for a later segment, which a verifier would take for the last.
func (t *watch) checkFolder(j Journal, first uint64) error {
	folder := JournalPath + "/" + j.String()
	now, err := t.stat(folder)
	switch {
	case err != nil:
		return err
	case !now.IsDir():
		return t.displaced(folder, "was replaced")
	case unchanged(t.folders[j], now):
		return nil
	}
	var planted string
	err = eachName(t.disk, folder, func(name string) {
		if begins, ok := parseSegmentName(name); ok && begins > first {
			planted = name
		}
	})
	if planted != "" {
		return t.displaced(path.Join(folder, planted), "was added")
	}
	t.folders[j] = now
	return err
}

// checkFile sees that name still leads to held, if that is given. If the file
// is not as last seen, it asks whether the content is intact.
func (t *watch) checkFile(name string, held DiskFile, seen *fs.FileInfo, intact func() (bool, error)) error {
	now, err := t.stat(name)
	if err != nil || unchanged(*seen, now) {
		return err
	}
	same := now.Mode().IsRegular()
	if held != nil {
		own, err := held.(*os.File).Stat()
		if err != nil {
			return err
		}
		same = os.SameFile(own, now)
	}
	if !same {
		return t.displaced(name, "was replaced")
	}
	if ok, err := intact(); err != nil {
		return err
	} else if !ok {
		return t.displaced(name, "was changed")
	}
	*seen = now
	return nil
}

func (t *watch) stat(name string) (fs.FileInfo, error) {
	// Every call pays for this several times, so the path is not cleaned again.
	info, err := os.Lstat(t.prefix + name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, t.displaced(name, "was deleted or moved")
	} else if err != nil {
		return nil, t.displaced(name, fmt.Sprintf("is out of reach (%v)", errors.Unwrap(err)))
	}
	return info, nil
}

func (t *watch) displaced(name, change string) error {
	return &DisplacedError{Path: t.disk.path(name), Change: change}
}

func unchanged(seen, now fs.FileInfo) bool {
	return seen != nil && os.SameFile(seen, now) && seen.Size() == now.Size() &&
		seen.ModTime().Equal(now.ModTime()) && changeTime(seen) == changeTime(now)
}
