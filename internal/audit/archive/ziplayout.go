package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
)

// The records of a zip file, as in PKWARE's APPNOTE.TXT, section 4.3.
const (
	localSignature      = "PK\x03\x04"
	descriptorSignature = "PK\x07\x08"
	directorySignature  = "PK\x01\x02"
	end64Signature      = "PK\x06\x06"
	locatorSignature    = "PK\x06\x07"
	endSignature        = "PK\x05\x06"

	zip64Field       = 0x0001
	unicodePathField = 0x7075

	// maxDirectoryBytes bounds what package zip reads, and holds, before any entry.
	maxDirectoryBytes = 64 << 20
)

var le = binary.LittleEndian

// openZip reads the central directory.
func openZip(file *io.SectionReader) (*zip.Reader, error) {
	metered := &meteredFile{file, maxDirectoryBytes}
	r, err := zip.NewReader(metered, file.Size())
	metered.left = math.MaxInt64
	if errors.Is(err, zip.ErrInsecurePath) {
		err = nil // cleanName words it
	}
	return r, err
}

type meteredFile struct {
	file io.ReaderAt
	left int64
}

func (m *meteredFile) ReadAt(b []byte, offset int64) (int, error) {
	m.left -= int64(len(b))
	if m.left < 0 {
		return 0, unsafe("its directory has over %d MiB", maxDirectoryBytes>>20)
	}
	return m.file.ReadAt(b, offset)
}

// endsAsZip looks where zip programs do, and is more willing than any of them.
func endsAsZip(file *io.SectionReader) bool {
	const searched = 128 << 10
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(file.Size()-searched, 0), searched)) // the next read fails too
	directory := bytes.Index(tail, []byte(directorySignature))
	_, err := openZip(file)
	return err == nil || directory >= 0 && bytes.Contains(tail[directory:], []byte(endSignature))
}

// A zipWalk goes through a zip file from its start, as a program that reads from
// a pipe does. Most programs begin at the directory instead.
type zipWalk struct {
	file   io.ReaderAt
	offset int64
}

// take returns zeros for what cannot be read, which match no signature.
func (w *zipWalk) take(n int) []byte {
	b := make([]byte, n)
	_, _ = w.file.ReadAt(b, w.offset)
	w.offset += int64(n)
	return b
}

// skip moves past want, if that comes next.
func (w *zipWalk) skip(want []byte) bool {
	if bytes.Equal(w.take(len(want)), want) {
		return true
	}
	w.offset -= int64(len(want))
	return false
}

// checkZipLayout wants both ways of reading to give the same entries: those of
// the directory, with nothing before, between or after them, and none overlapping.
func checkZipLayout(file *io.SectionReader, files []*zip.File) error {
	offsets := make(map[*zip.File]int64, len(files))
	for _, f := range files {
		offset, err := f.DataOffset()
		if err != nil {
			return err
		}
		offsets[f] = offset
	}
	w := &zipWalk{file: file}
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b *zip.File) int { return cmp.Compare(offsets[a], offsets[b]) }) {
		if !w.header(f) || w.offset != offsets[f] || f.CompressedSize64 > uint64(file.Size()) {
			return ambiguous("its directory and its content disagree at %q", f.Name)
		}
		w.offset += int64(f.CompressedSize64)
		if f.Flags&flagDescriptor != 0 && !w.descriptor(f) {
			return ambiguous("its directory and its content disagree after %q", f.Name)
		}
	}
	if !w.directory(len(files)) || w.offset != file.Size() {
		return ambiguous("it has bytes that its directory does not account for")
	}
	return nil
}

func (w *zipWalk) header(f *zip.File) bool {
	h := w.take(30)
	name := string(w.take(int(le.Uint16(h[26:]))))
	extra := w.take(int(le.Uint16(h[28:])))
	packed, size := uint64(le.Uint32(h[18:])), uint64(le.Uint32(h[22:]))
	if large := extraFields(extra, zip64Field); size == math.MaxUint32 && len(large) == 1 && len(large[0]) >= 16 {
		size, packed = le.Uint64(large[0]), le.Uint64(large[0][8:])
	}
	// With a descriptor, these may be left at zero.
	agrees := func(local, listed uint64) bool { return local == listed || local == 0 && f.Flags&flagDescriptor != 0 }
	return string(h[:4]) == localSignature && name == f.Name && !renames(extra, name) && !renames(f.Extra, name) &&
		(le.Uint16(h[6:])^f.Flags)&(flagEncrypted|flagDescriptor) == 0 && le.Uint16(h[8:]) == f.Method &&
		agrees(uint64(le.Uint32(h[14:])), uint64(f.CRC32)) && agrees(packed, f.CompressedSize64) && agrees(size, f.UncompressedSize64)
}

// renames reports whether an Info-ZIP field, which only some programs heed, gives another name.
func renames(extra []byte, name string) bool {
	return slices.ContainsFunc(extraFields(extra, unicodePathField), func(field []byte) bool {
		return len(field) > 5 && string(field[5:]) != name
	})
}

func extraFields(extra []byte, id uint16) (fields [][]byte) {
	for len(extra) >= 4 {
		end := min(4+int(le.Uint16(extra[2:])), len(extra))
		if le.Uint16(extra) == id {
			fields = append(fields, extra[4:end])
		}
		extra = extra[end:]
	}
	return fields
}

func (w *zipWalk) descriptor(f *zip.File) bool {
	w.skip([]byte(descriptorSignature)) // it is optional
	sum := le.AppendUint32(nil, f.CRC32)
	return w.skip(le.AppendUint64(le.AppendUint64(sum, f.CompressedSize64), f.UncompressedSize64)) ||
		w.skip(le.AppendUint32(le.AppendUint32(sum, uint32(f.CompressedSize64)), uint32(f.UncompressedSize64)))
}

// directory wants the directory here, and every end record to point at it.
func (w *zipWalk) directory(entries int) bool {
	start := w.offset
	for range entries {
		h := w.take(46)
		if string(h[:4]) != directorySignature {
			return false
		}
		w.offset += int64(le.Uint16(h[28:])) + int64(le.Uint16(h[30:])) + int64(le.Uint16(h[32:]))
	}
	end := w.offset
	want := [4]uint64{uint64(entries), uint64(entries), uint64(end - start), uint64(start)}
	large := w.skip([]byte(end64Signature))
	if large {
		h := w.take(52)
		locator := w.take(20)
		got := [4]uint64{le.Uint64(h[20:]), le.Uint64(h[28:]), le.Uint64(h[36:]), le.Uint64(h[44:])}
		if got != want || le.Uint64(h) != 44 || string(locator[:4]) != locatorSignature || le.Uint64(locator[8:]) != uint64(end) {
			return false
		}
	}
	h := w.take(22)
	comment := w.take(int(le.Uint16(h[20:])))
	got := [4]uint64{uint64(le.Uint16(h[8:])), uint64(le.Uint16(h[10:])), uint64(le.Uint32(h[12:])), uint64(le.Uint32(h[16:]))}
	for i, full := range [4]uint64{math.MaxUint16, math.MaxUint16, math.MaxUint32, math.MaxUint32} {
		if got[i] != want[i] && (!large || got[i] != full) {
			return false
		}
	}
	return string(h[:4]) == endSignature && !bytes.Contains(comment, []byte(endSignature))
}
