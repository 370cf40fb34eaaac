package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/spoor-audit/spoor/internal/hint"
)

const (
	tarBlock = 512
	// maxTarHeaderBytes bounds the headers of one entry, and the padding at the end.
	maxTarHeaderBytes = 4 << 20
)

func readPlainTar(c *contents) error {
	return readTar(c, &tarStream{r: c.buffered(), inPlace: true})
}

func (c *contents) buffered() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(c.file, 0, c.file.Size()), 64<<10)
}

// A tarStream keeps the raw headers, which [tar.Reader] merges without a trace.
type tarStream struct {
	r       io.Reader
	inPlace bool
	offset  int64

	inHeaders bool
	headers   []byte
}

func (s *tarStream) Read(b []byte) (int, error) {
	n, err := s.r.Read(b)
	s.offset += int64(n)
	if s.inHeaders {
		s.headers = append(s.headers, b[:n]...)
	}
	if len(s.headers) > maxTarHeaderBytes {
		return 0, unsafe("an entry has over %d MiB of headers", maxTarHeaderBytes>>20)
	}
	return n, err
}

// next returns the next entry, and its headers as they were written.
func (s *tarStream) next(r *tar.Reader) (*tar.Header, []byte, error) {
	padding := int(-s.offset & (tarBlock - 1))
	s.headers = s.headers[:0]
	s.inHeaders = true
	h, err := r.Next()
	s.inHeaders = false
	if errors.Is(err, tar.ErrInsecurePath) {
		err = nil // cleanName words it
	}
	return h, s.headers[min(padding, len(s.headers)):], err
}

func readTar(c *contents, s *tarStream) error {
	r := tar.NewReader(s)
	for {
		h, raw, err := s.next(r)
		switch {
		case errors.Is(err, io.EOF):
			return checkTarEnd(raw, s.r)
		case s.offset <= tarBlock && (errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return hint.With(errors.New("it is compressed, but does not begin with a tar file"), "if it is not cut short, decompress it and name the result")
		case err != nil:
			return err
		}
		if err := c.spend(int64(len(raw))); err != nil {
			return err
		}
		if err := checkTarHeaders(h, raw); err != nil {
			return err
		}
		if h.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		offset := int64(compressed)
		if s.inPlace {
			offset = s.offset
		}
		if err := c.add(h.Name, tarKind(h), h.Size, offset, r); err != nil {
			return err
		}
	}
}

func tarKind(h *tar.Header) fs.FileMode {
	switch {
	case h.Typeflag == tar.TypeDir, h.Typeflag == tar.TypeReg && strings.HasSuffix(h.Name, "/"):
		return fs.ModeDir
	case h.Typeflag == tar.TypeReg:
		return 0
	}
	return fs.ModeIrregular
}

// checkTarHeaders refuses an entry whose name or length depends on which of its
// headers a program believes.
func checkTarHeaders(h *tar.Header, raw []byte) error {
	for key := range h.PAXRecords {
		if h.Typeflag == tar.TypeXGlobalHeader && (key == "path" || key == "linkpath" || key == "size") {
			return ambiguous("a global header sets the %s of later entries", key)
		} else if strings.HasPrefix(key, "GNU.sparse.") {
			return ambiguous("%q is stored as a sparse file", h.Name)
		}
	}
	if name, set := h.PAXRecords["path"]; set && name != h.Name {
		return ambiguous("%q is also named %q", h.Name, name)
	}
	if !strings.ContainsRune("0123456g", rune(h.Typeflag)) {
		return ambiguous("%q has the type %q, which not every program knows", h.Name, h.Typeflag)
	}
	if tarKind(h) != 0 && h.Size != 0 {
		return ambiguous("%q is no file, and has content", h.Name)
	}
	if !blocksAgree(h, raw) {
		return ambiguous("the headers of %q disagree", h.Name)
	}
	return nil
}

// blocksAgree wants at most one extension of each kind, and then a plain header
// whose size and prefix every program reads as package tar did.
func blocksAgree(h *tar.Header, raw []byte) bool {
	var seen []byte
	for len(raw) >= tarBlock {
		kind := raw[156]
		digits := strings.TrimLeft(strings.TrimRight(string(raw[124:136]), " \x00"), " ")
		size, err := strconv.ParseUint("0"+digits, 8, 40)
		switch kind {
		case tar.TypeXGlobalHeader:
			return err == nil && len(seen) == 0
		case tar.TypeXHeader, tar.TypeGNULongName, tar.TypeGNULongLink:
			if err != nil || bytes.IndexByte(seen, kind) >= 0 {
				return false
			}
		default:
			const tooLargeForOctal = 8 << 30
			hasPrefix := raw[345] != 0
			isUSTAR := string(raw[257:265]) == "ustar\x0000" && string(raw[508:512]) != "tar\x00"
			return (err == nil && int64(size) == h.Size || h.Size >= tooLargeForOctal) && (isUSTAR || !hasPrefix)
		}
		seen = append(seen, kind)
		raw = raw[min(tarBlock+(size+tarBlock-1)/tarBlock*tarBlock, uint64(len(raw))):]
	}
	return false
}

// checkTarEnd wants the end mark and then only zeros, since some programs read on.
// Reaching the end also has the decompressor compare its checksum.
func checkTarEnd(mark []byte, r io.Reader) error {
	rest, err := io.ReadAll(io.LimitReader(r, maxTarHeaderBytes+1))
	switch {
	case err != nil:
		return err
	case len(mark) < 2*tarBlock:
		return io.ErrUnexpectedEOF
	case len(rest) > maxTarHeaderBytes || !isZeros(mark) || !isZeros(rest):
		return ambiguous("it goes on after its end")
	}
	return nil
}

func isZeros(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }
