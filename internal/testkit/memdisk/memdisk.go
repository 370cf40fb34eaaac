// Package memdisk is a chain.Disk in memory, for tests. It can fail any one
// operation, and lose whatever was not synced, as a power cut does.
package memdisk

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/spoor-audit/spoor/chain"
)

type names map[string]*inode

// A Disk keeps what a running system sees apart from what is durable.
type Disk struct {
	mu      sync.Mutex
	visible names
	durable names
	pending []entryChange // not durable until their folder is synced
	locked  bool

	steps   int
	failAt  int
	failure error
}

type entryChange struct {
	name  string
	apply func(names)
}

// New returns a disk that holds the given files.
func New(files map[string][]byte) *Disk {
	d := &Disk{visible: names{}}
	for name, data := range files {
		d.visible[name] = &inode{visible: data, durable: data}
	}
	d.durable = maps.Clone(d.visible)
	return d
}

// FailAt makes the nth change from now on fail with err, counting from 1. A
// write that fails stores its first half.
func (d *Disk) FailAt(n int, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.failAt, d.failure = d.steps+n, err
}

// Steps counts the changes so far: writes, syncs, renames and the like.
func (d *Disk) Steps() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.steps
}

// step runs one change, and tells it whether it is the one to fail.
func (d *Disk) step(change func(failing bool)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps++
	change(d.steps == d.failAt)
	if d.steps == d.failAt {
		return d.failure
	}
	return nil
}

// Files returns the files as a running system sees them. Do not change them.
func (d *Disk) Files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string][]byte{}
	for name, node := range d.visible {
		files[name] = node.visible
	}
	return files
}

// AfterPowerLoss returns the disk as it might be found after a power cut: all
// that was synced, and a random part of the rest.
func (d *Disk) AfterPowerLoss(random *rand.Rand) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	entries := maps.Clone(d.durable)
	for _, change := range d.pending {
		if random.IntN(2) == 0 {
			change.apply(entries)
		}
	}
	files := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		files[name] = entries[name].afterPowerLoss(random)
	}
	return New(files)
}

// FS returns files as a file system.
func FS(files map[string][]byte) fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, data := range files {
		fsys[name] = &fstest.MapFile{Data: data}
	}
	return fsys
}

// Open implements fs.FS.
func (d *Disk) Open(name string) (fs.File, error) { return FS(d.Files()).Open(name) }

type unlocker struct{ disk *Disk }

func (u unlocker) Close() error {
	u.disk.mu.Lock()
	defer u.disk.mu.Unlock()
	u.disk.locked = false
	return nil
}

// Lock implements chain.Disk.
func (d *Disk) Lock() (io.Closer, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.locked {
		return nil, chain.ErrLocked
	}
	d.locked = true
	return unlocker{d}, nil
}

func (d *Disk) changeEntry(name string, apply func(names)) {
	apply(d.visible)
	d.pending = append(d.pending, entryChange{name, apply})
}

// OpenWrite implements chain.Disk.
func (d *Disk) OpenWrite(name string) (chain.DiskFile, error) {
	f := &file{disk: d}
	return f, d.step(func(failing bool) {
		if f.inode = d.visible[name]; f.inode == nil && !failing {
			f.inode = &inode{}
			d.changeEntry(name, func(entries names) { entries[name] = f.inode })
		}
	})
}

// Mkdir implements chain.Disk. A folder exists while a file is in it.
func (d *Disk) Mkdir(string) error { return d.step(func(bool) {}) }

// Rename implements chain.Disk.
func (d *Disk) Rename(from, to string) error {
	return d.step(func(failing bool) {
		if failing {
			return
		}
		moved := names{}
		for name, node := range d.visible {
			if name == from || strings.HasPrefix(name, from+"/") {
				moved[name] = node
			}
		}
		d.pending = slices.DeleteFunc(d.pending, func(c entryChange) bool { return c.name == from })
		d.changeEntry(to, func(entries names) {
			for name, node := range moved {
				if entries[name] == node {
					delete(entries, name)
				}
				entries[to+strings.TrimPrefix(name, from)] = node
			}
		})
	})
}

// Remove implements chain.Disk.
func (d *Disk) Remove(name string) error {
	return d.step(func(failing bool) {
		if !failing {
			d.changeEntry(name, func(entries names) { delete(entries, name) })
		}
	})
}

// SyncDir implements chain.Disk.
func (d *Disk) SyncDir(dir string) error {
	return d.step(func(failing bool) {
		d.pending = slices.DeleteFunc(d.pending, func(c entryChange) bool {
			synced := !failing && path.Dir(c.name) == dir
			if synced {
				c.apply(d.durable)
			}
			return synced
		})
	})
}
