package archive

import (
	"io"
	"io/fs"
	"path"
	"strings"
	"time"
)

// A tree is a journal folder, by path. It goes as deep as the verifier looks.
type tree map[string]*node

// A node is a file or a folder, and its own [fs.FileInfo].
type node struct {
	name     string
	mode     fs.FileMode
	data     *io.SectionReader
	children []fs.DirEntry
}

var empty = io.NewSectionReader(strings.NewReader(""), 0, 0)

func newTree() tree { return tree{".": {name: ".", mode: fs.ModeDir, data: empty}} }

// add makes the folders on the way, since an archive need not list them.
func (t tree) add(name string, e entry) {
	parts := strings.SplitN(name, "/", 3)
	parent := "."
	for _, part := range parts[:min(len(parts), 2)] {
		at := path.Join(parent, part)
		if t[at] == nil {
			t[at] = &node{name: part, mode: fs.ModeDir, data: empty}
			t[parent].children = append(t[parent].children, fs.FileInfoToDirEntry(t[at]))
		}
		parent = at
	}
	if n := t[name]; n != nil && !e.kind.IsDir() {
		n.mode = 0
		if e.data != nil {
			n.data = e.data
		}
	}
}

func (t tree) Open(name string) (fs.File, error) {
	n := t[name]
	if n == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return &openNode{io.NewSectionReader(n.data, 0, n.data.Size()), n, n.children}, nil
}

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return n.data.Size() }
func (n *node) Mode() fs.FileMode  { return n.mode }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) IsDir() bool        { return n.mode.IsDir() }
func (n *node) Sys() any           { return nil }

type openNode struct {
	*io.SectionReader
	node   *node
	unread []fs.DirEntry
}

func (f *openNode) Stat() (fs.FileInfo, error) { return f.node, nil }
func (f *openNode) Close() error               { return nil }

func (f *openNode) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	entries := append([]fs.DirEntry(nil), f.unread[:n]...) // the caller may sort them
	f.unread = f.unread[n:]
	return entries, nil
}
