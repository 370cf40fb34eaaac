package export

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/spoor-audit/spoor/chain"
)

// A file that is read in order is fetched this far ahead.
const (
	aheadBytes  = 2 * pieceBytes
	aheadPieces = workers / 2
)

// A mirroredJournal is the journal under one manifest, read straight from the
// store. A piece that is lost reads as zeros, as a hole in a file on disk would.
type mirroredJournal struct {
	fetch    func(piece) ([]byte, error)
	head     []byte
	segments map[string][]piece // by path, in order
	// local may have some of the same pieces, which then need not be fetched.
	local fs.FS

	mu   sync.Mutex
	lost map[piece]bool
}

func (x *blobIndex) openJournal(ctx context.Context, m manifest) (*mirroredJournal, error) {
	pieces, _, err := x.allPieces(ctx, m.pieceList)
	if err != nil {
		return nil, err
	}
	j := &mirroredJournal{head: m.head.Encode(), segments: map[string][]piece{}, lost: map[piece]bool{}}
	j.fetch = func(p piece) ([]byte, error) { return x.fetch(ctx, p.blob()) }
	for _, p := range pieces {
		j.segments[p.segment.Path()] = append(j.segments[p.segment.Path()], p)
	}
	return j, nil
}

// lostPieces returns those that were asked for, and are missing or changed.
func (j *mirroredJournal) lostPieces() []piece {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.lost))
}

func (j *mirroredJournal) content(p piece) ([]byte, error) {
	if j.local != nil {
		if content, err := readPiece(j.local, p); err == nil && sha256.Sum256(content) == p.hash {
			return content, nil
		}
	}
	content, err := j.fetch(p)
	if errors.Is(err, errBadMirror) || err == nil && int64(len(content)) != p.length {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.lost[p] = true
		return make([]byte, p.length), nil
	}
	return content, err
}

func (j *mirroredJournal) Open(name string) (fs.File, error) {
	f := &mirroredFile{name: name}
	switch pieces := j.segments[name]; {
	case len(pieces) > 0:
		f.size = pieces[len(pieces)-1].end()
		f.ReaderAt = &pieceReader{journal: j, pieces: pieces, fetching: map[int]func() ([]byte, error){}}
	case name == chain.HeadPath:
		f.size = int64(len(j.head))
		f.ReaderAt = bytes.NewReader(j.head)
	case name == ".":
		f.entries = []string{chain.HeadPath, chain.Sessions.String(), chain.Actions.String()}
	case name == chain.Sessions.String() || name == chain.Actions.String():
		for segment := range j.segments {
			if path.Dir(segment) == name {
				f.entries = append(f.entries, segment)
			}
		}
	default:
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	f.journal = j
	return f, nil
}

// A mirroredFile is a file or a folder, and its own description.
type mirroredFile struct {
	io.ReaderAt // nil for a folder

	journal      *mirroredJournal
	name         string
	size, offset int64
	entries      []string // not yet read
}

func (f *mirroredFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f *mirroredFile) Close() error               { return nil }
func (f *mirroredFile) Name() string               { return path.Base(f.name) }
func (f *mirroredFile) Size() int64                { return f.size }
func (f *mirroredFile) ModTime() time.Time         { return time.Time{} }
func (f *mirroredFile) IsDir() bool                { return f.ReaderAt == nil }
func (f *mirroredFile) Sys() any                   { return nil }

func (f *mirroredFile) Mode() fs.FileMode {
	if f.IsDir() {
		return fs.ModeDir | 0o500
	}
	return 0o400
}

func (f *mirroredFile) Read(b []byte) (int, error) {
	if f.IsDir() {
		return 0, fs.ErrInvalid
	}
	n, err := f.ReadAt(b, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *mirroredFile) ReadDir(n int) (entries []fs.DirEntry, err error) {
	if n > 0 && len(f.entries) == 0 {
		return nil, io.EOF
	}
	for len(f.entries) > 0 && (n <= 0 || len(entries) < n) {
		info, err := fs.Stat(f.journal, f.entries[0])
		if err != nil {
			return entries, err
		}
		entries = append(entries, fs.FileInfoToDirEntry(info))
		f.entries = f.entries[1:]
	}
	return entries, nil
}

// A pieceReader reads one segment. It holds only the piece that it is in, and
// those that it is fetching ahead.
type pieceReader struct {
	journal *mirroredJournal
	pieces  []piece

	mu       sync.Mutex
	fetching map[int]func() ([]byte, error) // by index in pieces
	lastEnd  int64
}

func (r *pieceReader) ReadAt(b []byte, offset int64) (n int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	inOrder := offset > 0 && offset == r.lastEnd
	r.lastEnd = offset + int64(len(b))
	for n < len(b) {
		at := offset + int64(n)
		i := sort.Search(len(r.pieces), func(i int) bool { return r.pieces[i].end() > at })
		if i == len(r.pieces) {
			return n, io.EOF
		}
		r.moveTo(i, inOrder || n > 0)
		content, err := r.fetching[i]()
		if err != nil {
			return n, err
		}
		n += copy(b[n:], content[at-r.pieces[i].offset:])
	}
	return n, nil
}

func (r *pieceReader) moveTo(current int, fetchAhead bool) {
	maps.DeleteFunc(r.fetching, func(i int, _ func() ([]byte, error)) bool { return i < current || i > current+aheadPieces })
	for i := current; i < len(r.pieces); i++ {
		tooFar := !fetchAhead || i > current+aheadPieces || r.pieces[i].end() > r.pieces[current].end()+aheadBytes
		if i > current && tooFar {
			return
		}
		if r.fetching[i] == nil {
			wait := sync.OnceValues(func() ([]byte, error) { return r.journal.content(r.pieces[i]) })
			r.fetching[i] = wait
			go func() { _, _ = wait() }() // whoever needs the piece gets the error
		}
	}
}
