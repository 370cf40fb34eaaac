package chain

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// failOnDisk is fail for a caller that has both ioMu and mu.
func (w *Writer) failOnDisk(err error) error {
	if err == nil || w.err != nil {
		return w.err
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = cmp.Or(w.checkFiles(), err) // it went since the last check
	}
	if displaced, ok := errors.AsType[*DisplacedError](err); ok && w.opts.Refuge != nil {
		displaced.RescueErr = w.rescue()
	}
	return w.fail(err)
}

// rescue saves the head and the last pair as a crash would have left them,
// had every record been written. The open files may be the only copy.
func (w *Writer) rescue() error {
	refuge, err := w.opts.Refuge(w.durable)
	if err != nil {
		return err
	}
	for _, j := range Journals {
		err = errors.Join(err, w.rescueSegment(refuge, j))
	}
	return errors.Join(err, writeDurably(refuge, HeadPath, bytes.NewReader(w.head)), refuge.SyncDir("."))
}

func (w *Writer) rescueSegment(refuge Disk, j Journal) error {
	s := &w.segments
	if s.files[j] == nil {
		return errors.New("a new pair was being begun")
	}
	parts := []io.Reader{paddedSection(s.files[j].(*os.File), s.pair.Lengths[j])}
	for rest := w.pending; len(rest) > 0; {
		r := Record(rest[:be.Uint32(rest)])
		rest = rest[len(r):]
		if r.Kind().Journal() == j && r.Sequence() > s.written {
			parts = append(parts, bytes.NewReader(r))
		}
	}
	if err := refuge.Mkdir(j.String()); err != nil {
		return err
	}
	name := s.pair.ID(j).Path()
	if err := errors.Join(writeDurably(refuge, name, io.MultiReader(parts...)), refuge.SyncDir(j.String())); err != nil {
		return err
	}
	if intact, err := s.holdsWritten(j); err != nil || !intact {
		return cmp.Or(err, fmt.Errorf("%s had lost records already", name))
	}
	return nil
}

// paddedSection reads zeros where f was cut short, so that later records keep their offsets.
func paddedSection(f io.ReaderAt, length int64) io.Reader {
	return io.LimitReader(io.MultiReader(io.NewSectionReader(f, 0, length), zeros{}), length)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}
