package archive

import (
	"io"
	"io/fs"
	"path"

	"github.com/spoor-audit/spoor/chain"
)

// A journal is mostly ciphertext, and hardly shrinks. The slack is for one that was
// overwritten with zeros, which should get its verdict, and for other files beside it.
const (
	maxExpansion   = 32
	expansionSlack = 256 << 20

	maxEntries   = 500_000
	maxNameBytes = 64 << 20 // of all entries together
)

// An entry is one file, folder or link of an archive.
type entry struct {
	name string      // clean, and "." for the top
	key  string      // see [fold]
	kind fs.FileMode // 0, fs.ModeDir, or fs.ModeIrregular for all else
	// data is nil unless the name is one that Spoor reads.
	data *io.SectionReader
}

// contents collects an archive's entries, within the limits.
type contents struct {
	file    *io.SectionReader
	entries []entry
	spool   spool

	bytesLeft, nameBytesLeft int64
}

func newContents(file *io.SectionReader) *contents {
	return &contents{file: file, bytesLeft: maxExpansion*file.Size() + expansionSlack, nameBytesLeft: maxNameBytes}
}

// spend is called before bytes are unpacked, so that a bomb costs nothing.
func (c *contents) spend(bytes int64) error {
	if bytes < 0 || bytes > c.bytesLeft {
		return unsafe("it expands to over %d times its size", maxExpansion)
	}
	c.bytesLeft -= bytes
	return nil
}

// compressed stands for the offset of content that cannot be read where it lies.
const compressed = -1

// add reads an entry's content to its end.
func (c *contents) add(name string, kind fs.FileMode, size, offset int64, content io.Reader) error {
	c.nameBytesLeft -= int64(len(name))
	if len(c.entries) == maxEntries || c.nameBytesLeft < 0 {
		return unsafe("it has over %d entries, or %d MiB of names", maxEntries, maxNameBytes>>20)
	}
	name, err := cleanName(name)
	if err != nil {
		return err
	}
	if err := c.spend(size); err != nil {
		return err
	}
	e := entry{name: name, key: fold(name), kind: kind}
	wanted := kind == 0 && isRead(e.key)
	if wanted && offset == compressed {
		e.data, err = c.spool.keep(content)
	} else {
		_, err = io.Copy(io.Discard, content)
	}
	if wanted && offset != compressed {
		e.data = io.NewSectionReader(c.file, offset, size)
	}
	c.entries = append(c.entries, e)
	return err
}

// isRead leaves out the vault and the keys, so that no copy of them is made.
func isRead(key string) bool {
	base := path.Base(key)
	return base == chain.HeadPath || base == trustName || base == identityName || isSegment(key)
}
