package chain

import (
	"errors"
	"path"
)

// A segmentWriter appends to the two files of the current pair.
type segmentWriter struct {
	disk  Disk
	root  string // the journal folder
	pair  Pair
	files [2]DiskFile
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
	}
	return nil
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
		for run < len(records) && Record(records[run:]).Kind().Journal() == j {
			run += int(be.Uint32(records[run:]))
		}
		if err := s.appendDurably(j, records[:run]); err != nil {
			return err
		}
		records = records[run:]
	}
	return nil
}

func (s *segmentWriter) appendDurably(j Journal, b []byte) error {
	if _, err := s.files[j].WriteAt(b, s.pair.Lengths[j]); err != nil {
		return err
	}
	s.pair.Lengths[j] += int64(len(b))
	return s.files[j].Sync()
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
