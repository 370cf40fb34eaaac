package procid

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spoor-audit/spoor/internal/event"
)

// A run is a process from one exec to the next.
type run struct {
	*process
	// maps is tied to the address space that it was opened on, and reads as
	// empty after an exec, even of the same program.
	maps       *os.File
	executable *os.File
	file       fileVersion
}

func (p *process) currentRun() (*run, error) {
	dir, err := p.open(".")
	if err != nil {
		return nil, err
	}
	r := &run{process: &process{p.pid, dir}}
	if r.maps, err = p.open("maps"); err == nil {
		r.executable, err = p.open("exe")
	}
	if err == nil {
		r.file, err = versionOf(r.executable)
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *run) close() {
	r.process.close()
	r.maps.Close()
	r.executable.Close()
}

func (r *run) check() error {
	var first [1]byte
	if n, _ := r.maps.ReadAt(first[:], 0); n == 1 {
		// A child of vfork keeps the old address space alive, so the file is
		// compared too, unless the process has since made itself non-dumpable.
		now, err := r.stat("exe")
		if errors.Is(err, os.ErrPermission) || err == nil && r.isFile(&now) {
			return nil
		}
	}
	return r.howItEnded()
}

func (r *run) isFile(stat *unix.Stat_t) bool {
	other := versionFrom(stat)
	return other.device == r.file.device && other.inode == r.file.inode
}

// howItEnded tells an exit from an exec. Both stop the other threads first,
// and look alike until that is done.
func (r *run) howItEnded() error {
	for range 200 {
		// Permission is also refused for a process that is exiting.
		_, err := r.stat("exe")
		if err == nil {
			return ErrExeced
		}
		s, statusErr := r.status()
		if statusErr != nil || s.zombie && s.threads <= 1 {
			return ErrExited
		}
		time.Sleep(time.Millisecond)
	}
	if _, err := r.stat("exe"); errors.Is(err, os.ErrPermission) {
		return ErrExeced // into a program that hides
	}
	return ErrExited
}

func (r *run) facts() (facts event.Process, err error) {
	facts.PID = r.pid
	s, err := r.status()
	if err != nil {
		return facts, err
	}
	if facts.Started, err = s.started(); err != nil {
		return facts, err
	}
	if facts.UID, err = r.user(); err != nil {
		return facts, err
	}
	if facts.Executable, err = r.path(); err != nil {
		return facts, err
	}
	facts.Kind = kindOf(facts.Executable)
	// In a mount namespace of its own, a process can give any file any path.
	var here unix.Stat_t
	if unix.Stat(facts.Executable, &here) == nil && r.isFile(&here) {
		if here.Uid == 0 {
			facts.Package, facts.Version = owningPackage(facts.Executable, r.file)
		}
	} else if !strings.HasSuffix(facts.Executable, " (deleted)") {
		facts.Executable += " (path not confirmed)"
	}
	facts.SHA256, err = hashExecutable(r.executable)
	return facts, err
}

// keepsChangeTimes reports whether every write to f moves its change time.
// That does not hold for a mapped file on tmpfs, nor for FUSE or a file server.
func keepsChangeTimes(f *os.File) bool {
	const zfs = 0x2fc12fc1
	var fs unix.Statfs_t
	return control(f, func(fd int) error { return unix.Fstatfs(fd, &fs) }) == nil && slices.Contains([]uint32{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC, zfs,
	}, uint32(fs.Type))
}
