package chain

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
)

// ErrNotRegular marks a link, pipe, device or folder where a journal has a
// plain file, and anything but a folder where it has a folder.
var ErrNotRegular = errors.New("not a plain file or folder")

// A File is an open file of a journal.
type File struct {
	io.ReaderAt
	io.Closer
	Size int64 // when it was opened
}

// OpenFile opens a regular file. It looks first, since opening a pipe blocks
// and a link may lead anywhere. The files of fsys must implement io.ReaderAt.
func OpenFile(fsys fs.FS, name string) (*File, error) {
	if err := expectType(fsys, path.Dir(name), fs.ModeDir); err != nil {
		return nil, err
	}
	if err := expectType(fsys, name, 0); err != nil {
		return nil, err
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	reader, ok := f.(io.ReaderAt)
	if err == nil && !ok {
		err = fmt.Errorf("%s: the file system has no ReadAt", name)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &File{reader, f, info.Size()}, nil
}

func expectType(fsys fs.FS, name string, want fs.FileMode) error {
	if name == "." {
		return nil
	}
	info, err := fs.Lstat(fsys, name)
	if err == nil && info.Mode().Type() != want {
		return &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	}
	return err
}

// IsAbsent reports whether err says that a file is not there as a plain file,
// as opposed to being there and unreadable.
func IsAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotRegular) }

// A Listing is what a journal folder holds.
type Listing struct {
	Segments []SegmentID // by First, then Journal
	Strays   []string    // sorted paths that mean nothing in the format
}

// List reads the journal's folders. An absent folder counts as empty.
func List(fsys fs.FS) (Listing, error) {
	var l Listing
	err := eachName(fsys, ".", func(name string) {
		if name != HeadPath && name != Sessions.String() && name != Actions.String() {
			l.Strays = append(l.Strays, name)
		}
	})
	for _, j := range Journals {
		err = cmp.Or(err, eachName(fsys, j.String(), func(name string) {
			if first, ok := parseSegmentName(name); ok {
				l.Segments = append(l.Segments, SegmentID{j, first})
			} else {
				l.Strays = append(l.Strays, j.String()+"/"+name)
			}
		}))
	}
	slices.SortFunc(l.Segments, func(a, b SegmentID) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(a.Journal, b.Journal))
	})
	slices.Sort(l.Strays)
	return l, err
}

// PairOf returns the first sequence of the listed pair that would hold the
// given one, or 1 if there is none.
func (l Listing) PairOf(sequence uint64) uint64 {
	after, _ := slices.BinarySearchFunc(l.Segments, sequence+1, func(id SegmentID, first uint64) int {
		return cmp.Compare(id.First, first)
	})
	if after == 0 {
		return 1
	}
	return l.Segments[after-1].First
}

// eachName reads a folder in pages, so that a flood of files is refused
// before it fills memory.
func eachName(fsys fs.FS, dir string, visit func(name string)) error {
	if err := expectType(fsys, dir, fs.ModeDir); IsAbsent(err) {
		return nil
	}
	f, err := fsys.Open(dir)
	if IsAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	folder, ok := f.(fs.ReadDirFile)
	if !ok {
		return fmt.Errorf("%s is not a folder", dir)
	}
	for seen := 0; ; {
		entries, err := folder.ReadDir(1024)
		if seen += len(entries); seen > MaxSegments {
			return fmt.Errorf("folder %q has more than %d entries, which is the limit", dir, MaxSegments)
		}
		for _, entry := range entries {
			visit(entry.Name())
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
