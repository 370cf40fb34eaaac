// Package archive reads the journal in a zip or tar file as a file system, and
// writes snapshots. It unpacks nothing under a name that an archive chooses.
//
// A verdict on an archive must hold for whatever another program unpacks from it.
// So [Open] refuses an archive on which programs or file systems could disagree,
// and one that holds more than one journal.
package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spoor-audit/spoor/internal/hint"
)

// ErrNotArchive means that a file is something else, as opposed to a bad archive.
var ErrNotArchive = errors.New("not a zip or tar file")

// An Archive is an open zip or tar file. It stays open while anything refers to it.
type Archive struct {
	// File is the archive itself.
	File *io.SectionReader
	// Folder is the journal's path inside it, which is hostile text.
	Folder string
	// Journal is empty if the archive holds none.
	Journal fs.FS
	// Trust and AuditIdentity are the files of the home around the journal, or nil.
	Trust, AuditIdentity *io.SectionReader
	// Retired are the logs that were set aside in that home.
	Retired []*Archive
}

// Open reads the whole archive at path once, and finds its journal.
func Open(path string) (*Archive, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var a *Archive
	info, err := f.Stat()
	if err == nil {
		a, err = read(io.NewSectionReader(f, 0, info.Size()))
	}
	if err == nil {
		return a, nil
	}
	_ = f.Close() // it was only read
	if hint.Of(err) == "" {
		err = hint.With(fmt.Errorf("the archive cannot be read: %w", err), "it may be cut short or damaged; compare its SHA-256 with the sender's")
	}
	return nil, fmt.Errorf("%s: %w", path, err)
}

func read(file *io.SectionReader) (*Archive, error) {
	readEntries, err := detect(file)
	if err != nil {
		return nil, err
	}
	c := newContents(file)
	var a *Archive
	if err = readEntries(c); err == nil {
		a, err = c.findJournal()
	}
	if err != nil {
		c.spool.close()
	}
	return a, err
}

// detect goes by content, since a name is easily changed.
func detect(file *io.SectionReader) (func(*contents) error, error) {
	magic := make([]byte, 4)
	if _, err := file.ReadAt(magic, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	_, tarErr := tar.NewReader(io.NewSectionReader(file, 0, maxTarHeaderBytes)).Next()
	isTar := tarErr == nil || errors.Is(tarErr, tar.ErrInsecurePath)
	isZip := string(magic) == localSignature || string(magic) == endSignature
	var reader func(*contents) error
	switch {
	case isZip:
		reader = readZip
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		reader = readGzip
	case string(magic) == "\x28\xb5\x2f\xfd", string(magic) == "\x50\x2a\x4d\x18": // pzstd begins with a skippable frame
		reader = readZstd
	}
	switch {
	case reader == nil && !isTar:
		return nil, hint.With(ErrNotArchive, "name a zip, tar, tar.gz or tar.zst file")
	case reader != nil && isTar:
		return nil, ambiguous("it begins both as a tar file and as another kind")
	case !isZip && endsAsZip(file):
		return nil, ambiguous("it is a tar file, and zip programs would open it too")
	case isTar:
		return readPlainTar, nil
	}
	return reader, nil
}

const askAgain = "keep this file as it is, and ask for one made with 'sp audit snapshot'"

func ambiguous(format string, args ...any) error {
	return hint.With(fmt.Errorf("the archive can be read in more than one way: "+format, args...), askAgain)
}

func unsafe(format string, args ...any) error {
	return hint.With(fmt.Errorf("the archive is not safe to unpack: "+format, args...), askAgain)
}
