// Package schedule describes a recurring job to systemd, launchd or cron, and
// installs it there.
package schedule

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// The shortest and the longest interval. A job that ran less often could not
// do its daily full run.
const (
	MinEvery = 10 * time.Second
	MaxEvery = 24 * time.Hour
)

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// A Job is a command to run again and again. All of it is written down in the
// clear, so it must hold no secret.
type Job struct {
	Name    string
	Every   time.Duration
	Command []string // an absolute path and its arguments
	Env     []string // NAME=VALUE
	// Watches says that it is the monitor, and not the export.
	Watches bool
}

func (j Job) description() string {
	if j.Watches {
		return "Monitor Spoor's stores"
	}
	return "Export Spoor's checkpoints"
}

// CheckName accepts what can name a job in every scheduler.
func CheckName(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(name, alphanumerics+"_.-") != "" || !strings.Contains(alphanumerics, name[:1]) {
		return fmt.Errorf("the name %q must be 1 to 64 letters, digits, dots, dashes and underscores, and begin with a letter or digit", name)
	}
	return nil
}

func (j Job) check() error {
	if err := CheckName(j.Name); err != nil {
		return err
	}
	if j.Every < MinEvery || j.Every > MaxEvery || j.Every%time.Second != 0 {
		return errors.New("the interval must be whole seconds from 10s to 24h, since the job does a full run once a day")
	}
	if len(j.Command) == 0 || !filepath.IsAbs(j.Command[0]) {
		return errors.New("a job's program needs an absolute path")
	}
	for _, word := range slices.Concat(j.Command, j.Env) {
		if !isWritable(word) {
			return fmt.Errorf("%+q has a control character or is not UTF-8, so no scheduler can hold it", word)
		}
	}
	return nil
}

// isWritable also refuses Unicode's noncharacters, as XML and systemd do.
func isWritable(word string) bool {
	return utf8.ValidString(word) && !strings.ContainsFunc(word, func(r rune) bool {
		return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r)
	})
}

// Try runs the job once as a scheduler would: with no terminal, in another
// folder, and with none of this shell's variables.
func (j Job) Try(ctx context.Context, output io.Writer) error {
	cmd := exec.CommandContext(ctx, j.Command[0], j.Command[1:]...)
	cmd.Env = []string{"PATH=" + BarePath}
	for _, name := range []string{"HOME", "LOGNAME"} {
		if value, set := os.LookupEnv(name); set {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Env = append(cmd.Env, j.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", output, output
	return cmd.Run()
}
