package export

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/spoor-audit/spoor/chain"
)

// A watchedJournal remembers a hash of all that is read through it. A mirror
// reads the files a second time, and must ship only what the verifier saw.
type watchedJournal struct {
	fs.FS

	mu    sync.Mutex
	reads map[string][]pastRead
}

type pastRead struct {
	offset, end int64
	hash        chain.Digest
}

func watch(journal fs.FS) *watchedJournal {
	return &watchedJournal{FS: journal, reads: map[string][]pastRead{}}
}

// Lstat and ReadLink implement [fs.ReadLinkFS], so that links are seen as links.
func (w *watchedJournal) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(w.FS, name) }
func (w *watchedJournal) ReadLink(name string) (string, error)   { return fs.ReadLink(w.FS, name) }

func (w *watchedJournal) Open(name string) (fs.File, error) {
	f, err := w.FS.Open(name)
	if err != nil {
		return nil, err
	}
	// A file that is not watched cannot be shipped, so nothing is lost by an error here.
	reader, ok := f.(io.ReaderAt)
	if info, err := f.Stat(); ok && err == nil && info.Mode().IsRegular() {
		return &watchedFile{f, reader, w, name}, nil
	}
	return f, nil
}

type watchedFile struct {
	fs.File
	reader  io.ReaderAt
	journal *watchedJournal
	name    string
}

func (f *watchedFile) ReadAt(b []byte, offset int64) (int, error) {
	n, err := f.reader.ReadAt(b, offset)
	read := pastRead{offset, offset + int64(n), sha256.Sum256(b[:n])}
	f.journal.mu.Lock()
	defer f.journal.mu.Unlock()
	f.journal.reads[f.name] = append(f.journal.reads[f.name], read)
	return n, err
}

// reread returns a piece, if every byte of it was read before and is still the same.
func (w *watchedJournal) reread(p piece) ([]byte, error) {
	reads := w.readsOf(p)
	around, seenThrough := p, p.offset
	for _, r := range reads {
		if around.offset = min(around.offset, r.offset); r.offset <= seenThrough {
			seenThrough = max(seenThrough, r.end)
		}
	}
	if seenThrough < p.end() {
		return nil, fmt.Errorf("byte %d of %s was not verified", seenThrough, p.segment.Path())
	}
	around.length = seenThrough - around.offset
	content, err := readPiece(w.FS, around)
	if err != nil {
		return nil, err
	}
	for _, r := range reads {
		if sha256.Sum256(content[r.offset-around.offset:r.end-around.offset]) != r.hash {
			return nil, hinted{fmt.Errorf("%s changed after it was verified", p.segment.Path()), "run 'sp audit verify', and then export again"}
		}
	}
	return content[p.offset-around.offset:][:p.length], nil
}

// readsOf returns the reads that took in part of a piece, by offset.
func (w *watchedJournal) readsOf(p piece) (reads []pastRead) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.reads[p.segment.Path()] {
		if r.offset < p.end() && r.end > p.offset {
			reads = append(reads, r)
		}
	}
	slices.SortFunc(reads, func(a, b pastRead) int { return cmp.Compare(a.offset, b.offset) })
	return reads
}

func readPiece(journal fs.FS, p piece) ([]byte, error) {
	f, err := chain.OpenFile(journal, p.segment.Path())
	if err != nil {
		return nil, err
	}
	defer f.Close()
	content := make([]byte, p.length)
	if n, err := f.ReadAt(content, p.offset); n < len(content) {
		return nil, fmt.Errorf("reading %s: %w", p.segment.Path(), err)
	}
	return content, nil
}
