package archive

import (
	"archive/zip"
	"bufio"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/hint"
)

// The general purpose flags of a zip entry.
const (
	flagEncrypted  = 1 << 0
	flagDescriptor = 1 << 3
)

func readZip(c *contents) error {
	r, err := openZip(c.file)
	if err != nil {
		return err
	}
	if err := checkZipLayout(c.file, r.File); err != nil {
		return err
	}
	// Windows PowerShell writes every name with backslashes.
	fromWindows := !slices.ContainsFunc(r.File, func(f *zip.File) bool { return strings.Contains(f.Name, "/") })
	for _, f := range r.File {
		name := f.Name
		if fromWindows {
			name = strings.ReplaceAll(name, `\`, "/")
		}
		content, err := openZipEntry(c.file, f)
		if err != nil {
			return err
		}
		if err := c.add(name, zipKind(f, name), int64(f.UncompressedSize64), content.offset, content); err != nil {
			return err
		}
	}
	return nil
}

// zipKind calls a folder only what every program does.
func zipKind(f *zip.File, name string) fs.FileMode {
	switch kind := f.Mode().Type(); {
	case kind&^fs.ModeDir == 0 && strings.HasSuffix(name, "/") && f.UncompressedSize64 == 0:
		return fs.ModeDir
	case kind == 0 && !strings.HasSuffix(name, "/"):
		return 0
	}
	return fs.ModeIrregular
}

// A zipEntry reads an entry, and fails unless that is exactly as the directory says.
type zipEntry struct {
	file    *zip.File
	offset  int64
	raw     *bufio.Reader
	content io.Reader
	sum     hash.Hash32
	size    uint64
	recent  []byte
}

func openZipEntry(archive io.ReaderAt, f *zip.File) (*zipEntry, error) {
	if f.Flags&flagEncrypted != 0 || f.Method != zip.Store && f.Method != zip.Deflate {
		return nil, hint.With(fmt.Errorf("%q is encrypted, or compressed by another method than deflate", f.Name), "unpack the archive, and name the folder")
	}
	offset, err := f.DataOffset()
	e := &zipEntry{file: f, offset: offset, sum: crc32.NewIEEE()}
	e.raw = bufio.NewReader(io.NewSectionReader(archive, offset, int64(f.CompressedSize64)))
	e.content = e.raw
	if f.Method == zip.Deflate {
		e.content = flate.NewReader(e.raw)
		e.offset = compressed
	}
	return e, err
}

func (e *zipEntry) Read(b []byte) (int, error) {
	n, err := e.content.Read(b)
	e.sum.Write(b[:n])
	e.size += uint64(n)
	ended := errors.Is(err, io.EOF)
	switch {
	case e.size > e.file.UncompressedSize64:
		return 0, unsafe("%q is larger than it claims", e.file.Name)
	case e.seemsToEnd(b[:n]) || ended && e.hasSlack():
		return 0, ambiguous("another entry could hide in %q", e.file.Name)
	case ended && (e.size != e.file.UncompressedSize64 || e.sum.Sum32() != e.file.CRC32):
		return 0, fmt.Errorf("%q does not match its checksum", e.file.Name)
	}
	return n, err
}

// hasSlack reports whether bytes follow the end of the deflate stream.
func (e *zipEntry) hasSlack() bool {
	rest, _ := e.raw.Peek(1)
	return len(rest) > 0
}

// seemsToEnd looks for a descriptor and then a header in a stored entry. A program
// that reads from a pipe has no other way to find where such an entry ends.
func (e *zipEntry) seemsToEnd(b []byte) bool {
	if e.file.Method != zip.Store || e.file.Flags&flagDescriptor == 0 {
		return false
	}
	const span = 24 + len(localSignature) // the longer kind of descriptor
	e.recent = append(e.recent[max(len(e.recent)-span, 0):], b...)
	for rest := e.recent; ; rest = rest[1:] {
		at := bytes.Index(rest, []byte(descriptorSignature))
		if at < 0 {
			return false
		}
		rest = rest[at:]
		if bytes.Contains(rest[:min(span, len(rest))], []byte(localSignature)) {
			return true
		}
	}
}
