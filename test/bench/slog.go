package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/test/rig"
)

const slogPackage = "syslog-ng-mod-slog"

// writeSlog gives syslog-ng's secure logging each of Spoor's events as a line.
func (b *bench) writeSlog(dir string) error {
	slogkey, err := rig.System(slogPackage, "slogkey")
	if err != nil {
		return err
	}
	slogencrypt, err := rig.System(slogPackage, "slogencrypt")
	if err != nil {
		return err
	}
	plain := filepath.Join(b.scratch, "events.txt")
	defer os.Remove(plain)
	err = writeFile(plain, func(w *bufio.Writer) error {
		return b.eachEvent(func(_ chain.Record, text []byte) error {
			_, err := fmt.Fprintf(w, "%s\n", text)
			return err
		})
	})
	if err != nil {
		return err
	}
	run := func(program string, args ...string) error {
		cmd := exec.Command(program, args...)
		cmd.Dir = dir
		return runQuietly(cmd)
	}
	if err := run(slogkey, "-m", "master.key"); err != nil {
		return err
	}
	if err := run(slogkey, "-d", "master.key", "00:00:00:00:00:00", "1", "host.key"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "empty.mac"), nil, 0o600); err != nil {
		return err
	}
	// With no earlier MAC to continue, slogencrypt does its work and exits 1.
	// slogverify is the judge of that work.
	err = run(slogencrypt, "-k", "host.key", "-m", "empty.mac", "next.key", "events.mac", plain, "events.slog")
	if _, missing := os.Stat(filepath.Join(dir, "events.mac")); missing == nil {
		return nil
	}
	return err
}

func (b *bench) againstSlog() ([]row, error) {
	slogverify, err := rig.System(slogPackage, "slogverify")
	if err != nil {
		return nil, err
	}
	c, err := b.census()
	if err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(b.path(slogLog), name) }
	// It cannot verify without writing out the decrypted log.
	plain := filepath.Join(b.scratch, "decrypted.txt")
	defer os.Remove(plain)
	return b.againstPeer("`slogverify`", job{
		command: []string{slogverify, "-k", in("host.key"), "-m", in("events.mac"), in("events.slog"), plain},
		says:    []string{fmt.Sprintf("number='%d'", c.events), "Aggregated MAC matches"},
	}, 0)
}
