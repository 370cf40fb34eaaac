//go:build unix

package views

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/clipperhouse/displaywidth"
	"github.com/creack/pty"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

func onTerminal(t *testing.T, j *script.Journal, columns int, environment string, args ...string) string {
	cmd := command(t, reading(j, args...)...)
	cmd.Env = append(cmd.Env, environment)
	terminal := must.Get(pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: uint16(columns)}))
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // a terminal ends with an error
	must.Get(0, cmd.Wait())
	return strings.ReplaceAll(string(screen), "\r\n", "\n")
}

func TestTablesFitTheTerminal(t *testing.T) {
	t.Parallel()
	day := script.WriteDay(t)
	day.Reopen()
	day.Hostile(strings.Repeat(hostile+"日本語", 5))
	day.Close()
	for _, columns := range []int{60, 80, 160} {
		for _, name := range []string{"sessions", "actions", "timeline"} {
			screen := onTerminal(t, day.Journal, columns, "NO_COLOR=1", name)
			for line := range strings.SplitSeq(screen, "\n") {
				if displaywidth.String(line) > columns || strings.Contains(line, "\x1b") {
					t.Errorf("%s at %d columns has %q", name, columns, line)
				}
			}
			expectText(t, screen, "CET", "10:00:0", "adopt")
		}
	}
}

func TestColourIsTheOnlyEscape(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Hostile(hostile)
	j.Close()
	screen := onTerminal(t, j, 80, "TERM=xterm", "timeline")
	plain := regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(screen, "")
	if plain == screen || plain != onTerminal(t, j, 80, "NO_COLOR=1", "timeline") {
		t.Errorf("colour is absent, or changes more than colour:\n%s", screen)
	}
}

func TestAChangeOfZoneIsShown(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Connect("ses_winter", "/a", "a").End("idle")
	j.Pass(60 * 24 * time.Hour)
	j.Connect("ses_summer", "/a", "a").End("idle")
	j.Close()
	expectText(t, view(t, j, 0, "sessions").Stdout, "STARTED CET", "10:00:00", "times in CEST", "11:00:00")
}
