//go:build unix

package views

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/doctest"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestTheManualsExamplesRun(t *testing.T) {
	t.Parallel()
	day, dir := script.WriteDay(t), t.TempDir()
	replace := []string{"ses_k3v7", "ses_al", "activity:51", fmt.Sprint("activity:", day.Outcome)}
	for _, name := range []string{"sessions", "actions", "timeline", "show"} {
		replace = append(replace, "audit "+name, "audit "+name+" --identity "+day.Identity)
	}
	shell := doctest.Shell{
		Replace: replace,
		Start: func(commands string) testbin.Output {
			cmd := exec.Command("/bin/sh", "-c", commands)
			cmd.Dir, cmd.Env = dir, []string{"SPOOR_HOME=" + string(day.Home), "PATH=" + filepath.Dir(testbin.Build(t, "cmd/sp"))}
			return testbin.Run(t, cmd)
		},
	}
	for _, block := range doctest.Read(t, "docs/timelines.md") {
		expectText(t, shell.Run(t, block), "op_denied", "deploy → 200", `"state": "healthy"`)
	}
}
