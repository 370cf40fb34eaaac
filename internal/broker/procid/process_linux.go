package procid

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A process is an open /proc/PID, which stays tied to one process: after that
// one is gone it is empty, whoever has the id by then.
type process struct {
	pid int
	dir *os.File
}

func pin(pid int) (*process, error) {
	if pid <= 0 {
		return nil, errors.New("it is outside the broker's PID namespace")
	}
	dir, err := os.Open("/proc/" + strconv.Itoa(pid))
	if err != nil {
		return nil, explain(err)
	}
	return &process{pid, dir}, nil
}

func explain(err error) error {
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ESRCH):
		return ErrExited
	case errors.Is(err, os.ErrPermission):
		return errors.New("the kernel hides its executable: it is another user's, setuid or non-dumpable")
	}
	return err
}

func (p *process) close() { p.dir.Close() }

func (p *process) open(name string) (f *os.File, err error) {
	err = control(p.dir, func(dir int) error {
		fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err == nil {
			f = os.NewFile(uintptr(fd), name)
		}
		return err
	})
	return f, explain(err)
}

func (p *process) read(name string, limit int64) ([]byte, error) {
	f, err := p.open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit))
	return data, explain(err)
}

func (p *process) stat(name string) (stat unix.Stat_t, err error) {
	err = control(p.dir, func(dir int) error { return unix.Fstatat(dir, name, &stat, 0) })
	return stat, err
}

// exists reports whether the process still holds its id, if only as a zombie.
func (p *process) exists() bool {
	_, err := p.stat("stat")
	return err == nil
}

func (p *process) path() (string, error) { return p.link("exe") }

// directory returns the working directory, or nothing if the kernel hides it.
func (p *process) directory() string {
	path, err := p.link("cwd")
	if err != nil {
		return ""
	}
	// In a mount namespace of its own, a process can give any folder any path.
	same := make(chan bool, 1)
	go func() {
		var here unix.Stat_t
		there, err := p.stat("cwd")
		same <- err == nil && unix.Stat(path, &here) == nil && here.Dev == there.Dev && here.Ino == there.Ino
	}()
	select {
	case confirmed := <-same:
		if confirmed {
			return path
		}
	case <-time.After(2 * time.Second): // the agent chose the file system, which may never answer
	}
	return path + " (path not confirmed)"
}

func (p *process) link(name string) (path string, err error) {
	err = control(p.dir, func(dir int) error {
		buffer := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, buffer)
		path = string(buffer[:max(n, 0)])
		return err
	})
	return path, explain(err)
}

func (p *process) command() []string {
	raw, _ := p.read("cmdline", maxCommandBytes+1) // a claim may be missing
	return splitCommand(raw)
}

func (p *process) parent() (*process, error) {
	before, err := p.status()
	if err != nil {
		return nil, err
	}
	parent, err := pin(before.parent)
	if err != nil {
		return nil, err
	}
	// A child moves to a new parent before the old one's id is free again.
	if after, err := p.status(); err != nil || after.parent != before.parent {
		parent.close()
		return nil, ErrExited
	}
	return parent, nil
}

// user returns the effective user id.
func (p *process) user() (int, error) {
	text, err := p.read("status", 4096)
	if err != nil {
		return 0, err
	}
	var realID, effectiveID int
	_, ids, _ := strings.Cut(string(text), "\nUid:")
	_, err = fmt.Sscan(ids, &realID, &effectiveID)
	return effectiveID, err
}

// A status is part of /proc/PID/stat; see proc_pid_stat(5).
type status struct {
	parent, threads int
	zombie          bool
	sinceBoot       time.Duration
}

func (p *process) status() (status, error) {
	text, err := p.read("stat", 4096)
	if err != nil {
		return status{}, err
	}
	return parseStatus(text)
}

func parseStatus(text []byte) (status, error) {
	// The second field is a name that the process picks, with any characters.
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	const state, parent, threads, start = 0, 1, 17, 19
	const tick = time.Second / 100 // USER_HZ
	if len(fields) <= start {
		return status{}, errors.New("its stat file is too short")
	}
	s := status{zombie: fields[state] == "Z" || fields[state] == "X"}
	var ticks int64
	_, err := fmt.Sscan(fields[parent]+" "+fields[threads]+" "+fields[start], &s.parent, &s.threads, &ticks)
	s.sinceBoot = time.Duration(ticks) * tick
	return s, err
}

func (s status) started() (time.Time, error) {
	var uptime unix.Timespec
	err := unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	return time.Now().Add(s.sinceBoot - time.Duration(uptime.Nano())).UTC().Truncate(10 * time.Millisecond), err
}
