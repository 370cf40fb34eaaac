package bundle

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/spoor-audit/spoor/chain"
)

// ErrNotBundle means that a file is something else, as opposed to a damaged bundle.
var ErrNotBundle = errors.New("not a Spoor bundle")

// A VersionError reports an intact bundle in a newer format.
type VersionError struct{ Version uint32 }

func (e *VersionError) Error() string {
	return fmt.Sprintf("the bundle has format %d, and this program reads format %d", e.Version, version)
}

// Hint returns the next step.
func (e *VersionError) Hint() string { return "use a newer sp-audit" }

// Content may be this many times the size of its file, and expansionSlack
// more. The most that a real entry can shrink is from 2,200 bytes, with the
// longest proof, to its own 48 random ones.
const (
	maxExpansion   = 64
	expansionSlack = 2 << 20
)

// writeContainer writes a bundle file around the content that fill gives.
func writeContainer(w io.Writer, fill func(io.Writer) error) error {
	sum := sha256.New()
	summed := io.MultiWriter(w, sum)
	if _, err := summed.Write(be.AppendUint32([]byte(magic), version)); err != nil {
		return err
	}
	// Without zstd's own checksum, a reader gets far enough to name a changed record.
	content, err := zstd.NewWriter(summed, zstd.WithWindowSize(windowBytes), zstd.WithEncoderCRC(false), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	if err := errors.Join(fill(content), content.Close()); err != nil {
		return err
	}
	_, err = w.Write(sum.Sum(nil))
	return err
}

// A container is an open bundle file.
type container struct {
	parser
	// intact is true if the file matches its checksum, and has the right header.
	intact bool

	source  *source
	decoder *zstd.Decoder
	// entriesLeft is how many more the file has room for. Each holds a digest,
	// which no compression shrinks.
	entriesLeft int64
}

// openFile opens a regular file. It looks first, since opening a pipe blocks.
func openFile(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%s is %w", path, ErrNotBundle)
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}

func openContainer(ctx context.Context, file io.ReaderAt, size int64) (*container, error) {
	header := make([]byte, headerBytes)
	if _, err := file.ReadAt(header, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !resemblesMagic(header) {
		return nil, ErrNotBundle
	}
	summed := max(size-sha256.Size, int64(headerBytes))
	intact, err := checksumHolds(ctx, file, summed)
	if err != nil {
		return nil, err
	}
	// Every format ends in this checksum, so a flipped version is only damage.
	if v := be.Uint32(header[len(magic):]); intact && v > version {
		return nil, &VersionError{v}
	}
	c := &container{
		intact: intact && bytes.Equal(header, be.AppendUint32([]byte(magic), version)),
		source: &source{ctx: ctx, r: io.NewSectionReader(file, int64(headerBytes), summed-int64(headerBytes))},
	}
	c.decoder, err = zstd.NewReader(bufio.NewReader(c.source), zstd.WithDecoderMaxWindow(windowBytes), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return nil, err
	}
	// The parser reads a few bytes at a time.
	c.r = &boundedReader{bufio.NewReader(c.decoder), maxExpansion*size + expansionSlack}
	c.entriesLeft = size / chain.DigestBytes
	return c, nil
}

// entry refuses a flood of tiny entries, each of which would cost a finding.
func (c *container) entry(e *entry) error {
	if c.entriesLeft == 0 {
		return fmt.Errorf("%w: it has more entries than a file of its size can hold", errMalformed)
	}
	c.entriesLeft--
	return c.parser.entry(e)
}

func (c *container) close() { c.decoder.Close() }

// resemblesMagic lets one changed byte count as damage to a bundle.
func resemblesMagic(header []byte) bool {
	differences := 0
	for i := range len(magic) {
		if header[i] != magic[i] {
			differences++
		}
	}
	return differences <= 1
}

func checksumHolds(ctx context.Context, file io.ReaderAt, summed int64) (bool, error) {
	sum := sha256.New()
	if _, err := io.Copy(sum, &source{ctx: ctx, r: io.NewSectionReader(file, 0, summed)}); err != nil {
		return false, err
	}
	stored, err := io.ReadAll(io.NewSectionReader(file, summed, sha256.Size))
	return bytes.Equal(stored, sum.Sum(nil)), err
}

// A source remembers a failure to read the file. Once that has passed through
// the decompressor, it would look like damage.
type source struct {
	ctx context.Context
	r   io.Reader
	err error
}

func (s *source) Read(b []byte) (n int, err error) {
	if err = s.ctx.Err(); err == nil {
		n, err = s.r.Read(b)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return n, err
}

// A boundedReader refuses content that expands as no real bundle does.
type boundedReader struct {
	r    io.Reader
	left int64
}

func (r *boundedReader) Read(b []byte) (int, error) {
	n, err := r.r.Read(b)
	if r.left -= int64(n); r.left < 0 {
		return 0, fmt.Errorf("%w: it decompresses to over %d times its size", errMalformed, maxExpansion)
	}
	return n, err
}
