package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/schedule"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// NameFor gives each journal a job of its own.
func NameFor(journal string) string {
	sum := sha256.Sum256([]byte(journal))
	return fmt.Sprintf("spoor-export-%x", sum[:4])
}

// MakeAbsolute spells out what the options took from this folder and this shell,
// and refuses a secret in them, since a job is written down in the clear.
func (e *Export) MakeAbsolute() error {
	if _, err := e.Stores.OpenSome(); err != nil {
		return err
	}
	if err := e.TSA.checkForJob(); err != nil {
		return err
	}
	e.Stores.URLs = slices.Clone(e.Stores.Named())
	for i, store := range e.Stores.URLs {
		location, err := stores.Parse(store)
		if err != nil {
			return err
		}
		e.Stores.URLs[i] = location.Absolute
	}
	paths := []*string{&e.Stores.CAFile, &e.Key.PasswordFile, &e.MetricsFile, &e.Policy, &e.Trust, &e.TSA.RootsFile}
	if signingkey.Plugin(e.Key.Ref) == "" {
		paths = append(paths, &e.Key.Ref)
	} else if ref, err := url.Parse(e.Key.Ref); err == nil && ref.User != nil || strings.Contains(e.Key.Ref, "pin-value=") {
		return exit.Usagef("--key seems to hold a password or a PIN, which the job must not; let the plugin read it from a file")
	}
	for _, path := range paths {
		if *path == "" {
			continue
		}
		if err := signingkey.CheckRef(*path); err != nil { // a key, pasted where its path belongs
			return exit.With(exit.Usage, err)
		}
		absolute, err := filepath.Abs(*path)
		if err != nil {
			return err
		}
		*path = absolute
	}
	return nil
}

// Warnings says what a job that runs program will lack.
func (e Export) Warnings(program string) (warnings []string) {
	if !e.Mirror {
		warnings = append(warnings, "mirroring is off: checkpoints will show that records were erased, but only --mirror can bring them back")
	}
	usesS3 := e.anyStore(func(l stores.Location) bool { return l.Scheme == "s3" })
	if usesS3 && e.Stores.Profile == "" && os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		warnings = append(warnings, "the job will not get $AWS_ACCESS_KEY_ID and its secret; put them in an AWS profile, and give --aws-profile")
	}
	if e.Key.Ref != "" && e.Key.PasswordFile == "" && os.Getenv("COSIGN_PASSWORD") != "" {
		warnings = append(warnings, "the job will not get $COSIGN_PASSWORD; give --key-password-file")
	}
	for _, name := range e.urlVariables() {
		if mayHoldPassword(os.Getenv(name)) {
			warnings = append(warnings, "the job will not get $"+name+", which may hold a password")
		}
	}
	if strings.Contains(filepath.ToSlash(program), "/go-build") {
		warnings = append(warnings, "this program was built by 'go run', and will be deleted; install it, and schedule that copy")
	}
	return warnings
}

// Try runs a job once before it is installed. A failure keeps the job's exit code.
func Try(ctx context.Context, job schedule.Job, output io.Writer) error {
	err := job.Try(ctx, output)
	if err == nil {
		return nil
	}
	code, next := exit.NoVerdict, "mend what it reports, and run this again"
	if exited, ok := errors.AsType[*exec.ExitError](err); ok && exited.ExitCode() > 0 && exited.ExitCode() <= exit.Short {
		code = exited.ExitCode()
	}
	if code == exit.NoVerdict {
		next += "; if export works in this shell, it relies on a variable that the job does not get"
	}
	return exit.With(code, hint.With(fmt.Errorf("the job failed (%w), so it was not installed", err), "%s", next))
}
