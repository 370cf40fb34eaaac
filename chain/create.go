package chain

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path"
)

const (
	// JournalPath is the journal's folder on a [Disk].
	JournalPath = "journal"

	// A journal is built here and then renamed, so that it appears whole.
	journalDraftPath = "journal.new"
)

// Create starts a journal on a disk that has none, and writes record 1. The
// predecessor is the origin of the log that this one succeeds, or empty.
func Create(disk Disk, origin, predecessor string, opts Options) (*Writer, error) {
	first := Origin{Name: origin, Predecessor: predecessor}
	if err := first.check(); err != nil {
		return nil, err
	}
	w, err := newWriter(disk, opts)
	if err != nil {
		return nil, err
	}
	if _, err = fs.Lstat(disk, JournalPath); err == nil {
		err = fmt.Errorf("creating a journal: %w", fs.ErrExist)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = w.exclusively(func() error { return w.create(first) })
	}
	if err != nil {
		return nil, errors.Join(err, w.release())
	}
	return w, nil
}

func (w *Writer) create(origin Origin) (err error) {
	var log [4]byte
	rand.Read(log[:])
	w.state, w.segments.root = newState(be.Uint32(log[:])), journalDraftPath
	if w.keys, err = createKeyFile(w.disk); err != nil {
		return err
	}
	origin.SealKey = publicKey(w.keys.key)
	for _, j := range Journals {
		if err := w.disk.Mkdir(path.Join(journalDraftPath, j.String())); err != nil {
			return err
		}
		// An interrupted Create may have left a longer file.
		if err := w.disk.Remove(w.segments.path(SegmentID{j, 1})); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := w.segments.create(w.state.log, 1); err != nil {
		return err
	}
	if _, err := w.addClear(Header{Kind: KindOrigin}, origin.encode()); err != nil {
		return err
	}
	if err := w.flushWithHead(); err != nil {
		return err
	}
	// The seal key's name must be durable before the journal's is.
	if err := w.disk.SyncDir("."); err != nil {
		return err
	}
	if err := w.disk.Rename(journalDraftPath, JournalPath); err != nil {
		return err
	}
	w.segments.root = JournalPath
	if err := w.disk.SyncDir("."); err != nil {
		return err
	}
	return w.activateWatch()
}

func (w *Writer) flushWithHead() error {
	if err := w.flush(); err != nil {
		return err
	}
	return w.writeHead(w.state.head(), w.keys.key)
}
