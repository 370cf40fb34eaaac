package schedule

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/host/file"
)

const toolTimeout = time.Minute

// A Scheduler is one of the current user's ways to run a job.
type Scheduler interface {
	fmt.Stringer
	// Print returns what Install would write.
	Print(Job) (string, error)
	// Install adds the job, or replaces the one of the same name. It returns
	// advice on where to watch it.
	Install(context.Context, Job) (advice string, err error)
	// Remove reports whether there was such a job.
	Remove(ctx context.Context, name string) (bool, error)
}

// All lists the schedulers.
func All() []Scheduler { return []Scheduler{systemd{}, launchd{}, cron{}} }

// Named returns the scheduler with this name.
func Named(name string) (Scheduler, error) {
	for _, s := range All() {
		if s.String() == name {
			return s, nil
		}
	}
	return nil, fmt.Errorf("unknown scheduler %q; choose systemd, launchd or cron", name)
}

// Detect returns the scheduler that suits this machine.
func Detect(ctx context.Context) (Scheduler, error) {
	if runtime.GOOS == "darwin" {
		return launchd{}, nil
	}
	// A container or an SSH login may have systemctl and no user manager.
	if _, err := run(ctx, "", "systemctl", "--user", "show-environment"); err == nil {
		return systemd{}, nil
	}
	if _, err := exec.LookPath("crontab"); err == nil {
		return cron{}, nil
	}
	return nil, errors.New("this user has neither a running systemd manager nor crontab")
}

// run returns a tool's output. Its error includes what the tool complained of.
func run(ctx context.Context, input, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "LC_ALL=C") // crontab's messages are matched
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, bytes.TrimSpace(complaint.Bytes()))
	}
	return string(output), nil
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return file.Write(path, []byte(content), 0o644)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
