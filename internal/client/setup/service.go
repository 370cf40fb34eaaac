package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spoor-audit/spoor/internal/host/schedule"
)

// maxPathBytes is far beyond any real $PATH, and within what a unit can hold.
const maxPathBytes = 32 << 10

// service is a target whose whole file is Spoor's.
func service(name string, path, text func(schedule.Daemon) (string, error), then func(path string) string) Target {
	daemon := func(l Launch) schedule.Daemon {
		return schedule.Daemon{Name: l.Name, Command: []string{l.Program, "serve", "--home", l.Home}, Path: schedule.SearchPath(maxPathBytes)}
	}
	merge := func(old []byte, l Launch) ([]byte, error) {
		unit, err := text(daemon(l))
		if err == nil && len(bytes.TrimSpace(old)) > 0 && schedule.WithoutPath(string(old)) != schedule.WithoutPath(unit) {
			return nil, errors.New("it differs from what Spoor would write, and may hold your changes; remove it first, or give another --name")
		}
		return []byte(unit), err
	}
	return Target{name, func(l Launch) (string, error) { return path(daemon(l)) }, merge, then}
}

func startWithSystemd(path string) string {
	return "run: systemctl --user daemon-reload && systemctl --user enable --now " + filepath.Base(path)
}

func startWithLaunchd(path string) string {
	return fmt.Sprintf("run: launchctl bootstrap gui/%d '%s'", os.Getuid(), strings.ReplaceAll(path, "'", `'\''`))
}
