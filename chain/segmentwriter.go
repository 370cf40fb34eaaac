package chain

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"path"
)

// A segmentWriter appends to the two files of the current pair.
type segmentWriter struct {
	disk    Disk
	watch   *watch // nil if the disk cannot be watched
	root    string // the journal folder
	pair    Pair
	files   [2]DiskFile
	written uint64 // the sequence of the last record written
}

func (s *segmentWriter) path(id SegmentID) string { return path.Join(s.root, id.Path()) }

// open switches to a pair, to append at its lengths.
func (s *segmentWriter) open(pair Pair) error {
	if err := s.close(); err != nil {
		return err
	}
	s.pair = pair
	for _, j := range Journals {
		f, err := s.disk.OpenWrite(s.path(pair.ID(j)))
		if err != nil {
			return err
		}
		s.files[j] = f
		if err := s.startWatching(j); err != nil {
			return err
		}
	}
	return nil
}

func (s *segmentWriter) startWatching(j Journal) error {
	if s.watch == nil {
		return nil
	}
	seen, err := s.files[j].(*os.File).Stat()
	if err != nil {
		return err
	}
	if seen.Size() != s.pair.Lengths[j] {
		seen = nil // the first check must look closer
	}
	content, err := s.hashWritten(j)
	s.watch.segments[j] = watchedSegment{name: path.Join(JournalPath, s.pair.ID(j).Path()), seen: seen, content: content}
	return err
}

func (s *segmentWriter) hashWritten(j Journal) (hash.Hash, error) {
	content := sha256.New()
	_, err := io.Copy(content, io.NewSectionReader(s.files[j].(*os.File), 0, s.pair.Lengths[j]))
	return content, err
}

// holdsWritten reports whether a file begins with all that the writer found or put there.
func (s *segmentWriter) holdsWritten(j Journal) (bool, error) {
	content, err := s.hashWritten(j)
	return bytes.Equal(content.Sum(nil), s.watch.segments[j].content.Sum(nil)), err
}

// check sees that one of the files is in its place, and as the writer left it.
func (s *segmentWriter) check(j Journal) error {
	if s.watch == nil || !s.watch.active || s.files[j] == nil {
		return nil
	}
	watched := &s.watch.segments[j]
	return s.watch.checkFile(watched.name, s.files[j], &watched.seen, func() (bool, error) {
		info, err := s.files[j].(*os.File).Stat()
		if err != nil || info.Size() != s.pair.Lengths[j] {
			return false, err
		}
		watched.grown = false
		return s.holdsWritten(j)
	})
}

// create switches to a new pair, whose files are durable when it returns.
func (s *segmentWriter) create(log uint32, first uint64) error {
	if err := s.open(Pair{First: first}); err != nil {
		return err
	}
	for _, j := range Journals {
		if err := s.appendDurably(j, SegmentHeader{log, s.pair.ID(j)}.Encode()); err != nil {
			return err
		}
		if err := s.disk.SyncDir(path.Join(s.root, j.String())); err != nil {
			return err
		}
	}
	return nil
}

// write appends whole records. It syncs one journal before it writes to the
// other, so that a crash leaves no gap in the sequence.
func (s *segmentWriter) write(records []byte) error {
	for len(records) > 0 {
		j, run := Record(records).Kind().Journal(), 0
		var last uint64
		for run < len(records) && Record(records[run:]).Kind().Journal() == j {
			last = Record(records[run:]).Sequence()
			run += int(be.Uint32(records[run:]))
		}
		if err := s.appendDurably(j, records[:run]); err != nil {
			return err
		}
		s.written = last
		records = records[run:]
	}
	return nil
}

func (s *segmentWriter) appendDurably(j Journal, b []byte) error {
	// Our own write would cover up the times of another's.
	if err := s.check(j); err != nil {
		return err
	}
	if _, err := s.files[j].WriteAt(b, s.pair.Lengths[j]); err != nil {
		return err
	}
	s.pair.Lengths[j] += int64(len(b))
	if err := s.noteAppend(j, b); err != nil {
		return err
	}
	return s.files[j].Sync()
}

func (s *segmentWriter) noteAppend(j Journal, b []byte) (err error) {
	if s.watch == nil {
		return nil
	}
	watched := &s.watch.segments[j]
	watched.content.Write(b)
	watched.grown = true
	watched.seen, err = s.files[j].(*os.File).Stat()
	if err == nil && watched.seen.Size() != s.pair.Lengths[j] {
		watched.seen = nil
	}
	return err
}

func (s *segmentWriter) close() (err error) {
	for j, f := range s.files {
		if f != nil {
			err = errors.Join(err, f.Close())
		}
		s.files[j] = nil
	}
	return err
}
