package schedule

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

type systemd struct{}

func (systemd) String() string { return "systemd" }

func (s systemd) Print(j Job) (string, error) {
	if err := j.check(); err != nil {
		return "", err
	}
	return fmt.Sprintf("# %s.service\n%s\n# %[1]s.timer\n%[3]s", j.Name, s.service(j), s.timer(j)), nil
}

func (systemd) service(j Job) string {
	var b strings.Builder
	// A oneshot has no time limit by default, and one that hung would block all later runs.
	b.WriteString("[Unit]\nDescription=" + j.description() + "\n\n[Service]\nType=oneshot\nTimeoutStartSec=6h\nNice=10\n")
	for _, variable := range j.Env {
		fmt.Fprintf(&b, "Environment=%s\n", systemdWord(variable))
	}
	command := j.Command
	// systemd refuses these in a program's path, however they are quoted.
	if strings.ContainsAny(command[0], `"'\$`) {
		command = slices.Concat([]string{"/bin/sh", "-c", `exec "$0" "$@"`}, command)
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = systemdWord(strings.ReplaceAll(word, "$", "$$"))
	}
	fmt.Fprintf(&b, "ExecStart=%s\n", strings.Join(words, " "))
	return b.String()
}

// timer counts from the last run, not by the calendar, so any interval works.
func (systemd) timer(j Job) string {
	return fmt.Sprintf(`[Unit]
Description=%s regularly

[Timer]
OnActiveSec=%ds
OnUnitActiveSec=%ds
AccuracySec=%ds

[Install]
WantedBy=timers.target
`, j.description(), min(j.Every, time.Minute)/time.Second, j.Every/time.Second, min(j.Every/10, time.Minute)/time.Second)
}

// systemdWord quotes as systemd.syntax(7) says, and keeps % from being a specifier.
func systemdWord(word string) string {
	if isPlain(word) {
		return word
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(word) + `"`
}

// unitPath returns the path of a job's units, less their suffix.
func (systemd) unitPath(name string) (path string, err error) {
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config, err = os.UserHomeDir()
		config = filepath.Join(config, ".config")
	}
	return filepath.Join(config, "systemd", "user", name), err
}

func (s systemd) Install(ctx context.Context, j Job) (string, error) {
	if err := j.check(); err != nil {
		return "", err
	}
	path, err := s.unitPath(j.Name)
	if err != nil {
		return "", err
	}
	if err := writeFile(path+".service", s.service(j)); err != nil {
		return "", err
	}
	if err := writeFile(path+".timer", s.timer(j)); err != nil {
		return "", err
	}
	// Only a restart gives a running timer its new interval.
	for _, args := range [][]string{{"daemon-reload"}, {"enable", j.Name + ".timer"}, {"restart", j.Name + ".timer"}} {
		if err := systemctl(ctx, args...); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("units: %s.service and .timer\noutput: journalctl --user -u %s\n"+
		"It runs while you are logged in.\nTo keep it running after that: loginctl enable-linger", path, j.Name), nil
}

func (s systemd) Remove(ctx context.Context, name string) (bool, error) {
	path, err := s.unitPath(name)
	if err != nil || !exists(path+".timer") {
		return false, err
	}
	if err := systemctl(ctx, "disable", "--now", name+".timer"); err != nil {
		return false, err
	}
	for _, suffix := range []string{".service", ".timer"} {
		if err := os.Remove(path + suffix); err != nil && exists(path+suffix) {
			return false, err
		}
	}
	return true, systemctl(ctx, "daemon-reload")
}

func systemctl(ctx context.Context, args ...string) error {
	_, err := run(ctx, "", "systemctl", append([]string{"--user"}, args...)...)
	return err
}
