package timeline

import (
	"os"
	"sync"
)

// A spool keeps verified batches, still encrypted, in a temporary file that has no
// name. It spares a mirror a second download, and a merge a verifier's buffers for
// each log. If it fails, the journal is read again instead.
type spool struct {
	open func() (*os.File, error)

	mu     sync.Mutex
	size   int64
	failed bool
}

// An extent is where a batch lies in a spool.
type extent struct {
	offset int64
	length int
}

func newSpool() *spool {
	return &spool{open: sync.OnceValues(func() (*os.File, error) {
		f, err := os.CreateTemp("", "spoor-")
		if err != nil {
			return nil, err
		}
		return f, os.Remove(f.Name())
	})}
}

// put reports whether it kept the batch. A nil spool keeps nothing.
func (s *spool) put(batch []byte) (extent, bool) {
	if s == nil {
		return extent{}, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := extent{s.size, len(batch)}
	f, err := s.open()
	if err == nil && !s.failed {
		_, err = f.WriteAt(batch, at.offset)
	}
	s.failed = s.failed || err != nil
	s.size += int64(len(batch))
	return at, !s.failed
}

func (s *spool) get(at extent) ([]byte, error) {
	f, err := s.open()
	if err != nil {
		return nil, err
	}
	batch := make([]byte, at.length)
	_, err = f.ReadAt(batch, at.offset)
	return batch, err
}
