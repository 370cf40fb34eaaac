package archive

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spoor-audit/spoor/internal/hint"
)

// A spool holds decompressed files, since the verifier reads at any offset. It is
// one temporary file, which goes with the process however that ends.
type spool struct {
	file *os.File
	size int64
}

func (s *spool) keep(content io.Reader) (data *io.SectionReader, err error) {
	if s.file == nil {
		if s.file, err = createNameless(); err != nil {
			return nil, noRoom(err)
		}
	}
	n, err := io.Copy(s.file, content)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Path == s.file.Name() {
		return nil, noRoom(err)
	}
	data = io.NewSectionReader(s.file, s.size, n)
	s.size += n
	return data, err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close() // nothing will read it
	}
}

func createNameless() (*os.File, error) {
	const flags = os.O_RDWR | os.O_CREATE | os.O_EXCL
	name := filepath.Join(os.TempDir(), "spoor-"+rand.Text())
	if runtime.GOOS == "windows" {
		const deleteOnClose = 0x04000000 // Windows cannot remove an open file
		return os.OpenFile(name, flags|deleteOnClose, 0o600)
	}
	f, err := os.OpenFile(name, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return f, os.Remove(name)
}

func noRoom(err error) error {
	return hint.With(fmt.Errorf("decompressing the journal: %w", err), "set $TMPDIR to a folder with room for it")
}
