package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/test/rig"
)

// writeJournald gives journald each of Spoor's events as a message.
func (b *bench) writeJournald(dir string) error {
	remote, err := rig.System("systemd-journal-remote", "systemd-journal-remote")
	if err != nil {
		return err
	}
	export := filepath.Join(b.scratch, "events.export")
	defer os.Remove(export)
	err = writeFile(export, func(w *bufio.Writer) error {
		return b.eachEvent(func(r chain.Record, text []byte) error {
			_, err := fmt.Fprintf(w, "__REALTIME_TIMESTAMP=%d\n__MONOTONIC_TIMESTAMP=%d\n_BOOT_ID=%032x\nMESSAGE=%s\n\n", r.Time()/1000, r.Sequence(), 1, text)
			return err
		})
	})
	if err != nil {
		return err
	}
	return runQuietly(exec.Command(remote, "-o", filepath.Join(dir, "events.journal"), "--split-mode=none", export))
}

// journaldFiles returns journald's files and the bytes that they use, after
// checking that they hold every event. Space that journald has only reserved
// does not count against it.
func (b *bench) journaldFiles() (files []string, used uint64, err error) {
	c, err := b.census()
	if err != nil {
		return nil, 0, err
	}
	// From systemd's "Journal File Format".
	var header struct {
		_                [136]byte
		TailObjectOffset uint64
		_                uint64
		Entries          uint64
	}
	var entries uint64
	files, _ = filepath.Glob(filepath.Join(b.path(journaldLog), "*.journal")) // the pattern is well formed
	for _, path := range files {
		f, err := os.Open(path)
		if err != nil {
			return nil, 0, err
		}
		err = binary.Read(f, binary.LittleEndian, &header)
		f.Close()
		if err != nil {
			return nil, 0, err
		}
		entries, used = entries+header.Entries, used+header.TailObjectOffset
	}
	if entries != uint64(c.events) {
		return nil, 0, fmt.Errorf("journald holds %d of the %d events", entries, c.events)
	}
	return files, used, nil
}

func (b *bench) journalctl(args ...string) ([]string, error) {
	program, err := rig.System("systemd", "journalctl")
	return append([]string{program, "--no-pager", "-D", b.path(journaldLog)}, args...), err
}

func (b *bench) againstJournald() ([]row, error) {
	files, _, err := b.journaldFiles()
	if err != nil {
		return nil, err
	}
	var peer job
	for _, path := range files {
		peer.says = append(peer.says, "PASS: "+path)
	}
	if peer.command, err = b.journalctl("--verify"); err != nil {
		return nil, err
	}
	return b.againstPeer("`journalctl --verify`", peer, 4)
}

// size shares all of Spoor's bytes, keys and seals included, among the events.
func (b *bench) size() ([]row, error) {
	c, err := b.census()
	if err != nil {
		return nil, err
	}
	_, theirs, err := b.journaldFiles()
	if err != nil {
		return nil, err
	}
	var ours int64
	journal := journalOf(b.path(busy))
	err = fs.WalkDir(journal, ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			ours += info.Size()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return []row{{
		what:     "bytes on disk for an event, against journald",
		measured: fmt.Sprintf("%d against %d", ours/int64(c.events), theirs/uint64(c.events)),
		value:    float64(ours) / float64(theirs), format: times, atMost: 0.5,
	}}, nil
}
