// Package systemd_test has systemd itself read the units that schedule prints.
package systemd_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
	"github.com/spoor-audit/spoor/test/rig"
)

func TestUnits(t *testing.T) {
	analyze, audit := must.Get(rig.System("systemd", "systemd-analyze")), testbin.Build(t, "cmd/sp-audit")
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, folder := range []string{"plain", "50% größer; %h", `o'neil's "$HOME" \n ${X}`} {
		log, dir, units := witnesstest.NewLog(t, 3), filepath.Join(t.TempDir(), folder), t.TempDir()
		program, store := filepath.Join(dir, "sp-audit"), filepath.Join(dir, "store")
		must(os.Mkdir(dir, 0o700))
		must(os.Symlink(audit, program))
		printed := testbin.Expect(t, 0, program, "schedule", "--home", string(log.Home), "--every", "5m", "--store", store, "--name", "job", "--print", "systemd")
		service, timer, _ := strings.Cut(printed.Stdout, "# job.timer\n")
		must(os.WriteFile(filepath.Join(units, "job.service"), []byte(service), 0o644))
		must(os.WriteFile(filepath.Join(units, "job.timer"), []byte(timer), 0o644))

		verify := func(level string) testbin.Output {
			cmd := exec.Command(analyze, "--user", "verify", filepath.Join(units, "job.service"), filepath.Join(units, "job.timer"))
			cmd.Env = []string{"HOME=" + t.TempDir(), "XDG_RUNTIME_DIR=" + t.TempDir(), "SYSTEMD_LOG_LEVEL=" + level}
			return testbin.Run(t, cmd)
		}
		// A setting that systemd ignores gives a warning, and exit code 0.
		if out := verify("info"); out.Code != 0 || strings.Contains(out.Stderr, "job.") {
			t.Fatalf("exit code %d for\n%s\n%s", out.Code, printed.Stdout, out.Stderr)
		}

		// The dump shows the words that systemd parsed, quoted for a shell. It
		// turns $$ into $ only when it runs them.
		parsed := regexp.MustCompile(`Command Line: (.*export-job.*)`).FindStringSubmatch(verify("debug").Stdout)
		if parsed == nil {
			t.Fatal("systemd's dump has no command line")
		}
		testbin.Expect(t, 0, "/bin/sh", "-c", strings.ReplaceAll(parsed[1], `\$\$`, `\$`))
		testbin.Expect(t, 0, audit, "verify", string(log.Home), "--store", store)
	}
}
