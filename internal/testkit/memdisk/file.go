package memdisk

import (
	"math/rand/v2"
	"slices"
)

// sectorBytes is small, so that even one record can be torn or have holes.
const sectorBytes = 32

// An inode's slices are never changed in place, so snapshots can share them.
type inode struct {
	visible, durable []byte
	pending          []edit
}

// An edit writes data at offset, or cuts the file there if data is nil.
type edit struct {
	offset int
	data   []byte
}

func (e edit) apply(content []byte) []byte {
	size := max(len(content), e.offset+len(e.data))
	if e.data == nil {
		size = e.offset
	}
	edited := make([]byte, size)
	copy(edited, content)
	copy(edited[e.offset:], e.data)
	return edited
}

func (n *inode) edit(e edit) {
	n.visible, n.pending = e.apply(n.visible), append(n.pending, e)
}

// afterPowerLoss keeps each unsynced edit whole, drops it, or keeps some of its
// sectors. Where later sectors survive, the lost ones read as zeros.
func (n *inode) afterPowerLoss(random *rand.Rand) []byte {
	content := n.durable
	for _, e := range n.pending {
		switch random.IntN(3) {
		case 0:
			content = e.apply(content)
		case 1:
			for at := 0; at < len(e.data); at += sectorBytes {
				if random.IntN(4) > 0 {
					content = edit{e.offset + at, e.data[at:min(at+sectorBytes, len(e.data))]}.apply(content)
				}
			}
		}
	}
	return content
}

type file struct {
	disk *Disk
	*inode
}

func (f *file) WriteAt(b []byte, offset int64) (n int, err error) {
	err = f.disk.step(func(failing bool) {
		if n = len(b); failing {
			n /= 2
		}
		if n > 0 {
			f.edit(edit{int(offset), slices.Clone(b[:n])})
		}
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.step(func(failing bool) {
		if !failing {
			f.edit(edit{offset: int(size)})
		}
	})
}

// Sync forgets the edits even if it fails, as Linux does: they stay visible,
// and no later sync writes them.
func (f *file) Sync() error {
	return f.disk.step(func(failing bool) {
		for _, e := range f.pending {
			if !failing {
				f.durable = e.apply(f.durable)
			}
		}
		f.pending = nil
	})
}

func (f *file) Close() error { return nil }
