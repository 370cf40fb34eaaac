//go:build unix

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/ui/term"
)

// A stage runs commands in front of the user. After the first surprise it does
// nothing more, so that the story reads straight through.
type stage struct {
	ctx        context.Context
	err        error
	background []*exec.Cmd
}

var paint = term.PainterFor(os.Stdout)

func (s *stage) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *stage) say(format string, args ...any) {
	if s.err == nil {
		fmt.Printf("\n%s\n", paint.Paint(term.Yellow, "# "+fmt.Sprintf(format, args...)))
	}
}

func (s *stage) write(name string, content []byte) {
	if s.err == nil {
		s.fail(os.WriteFile(name, content, 0o600))
	}
}

func (s *stage) command(line string) *exec.Cmd {
	words := strings.Fields(line)
	return exec.CommandContext(s.ctx, words[0], words[1:]...)
}

// run prints a command and its output, and demands an exit code and phrases.
func (s *stage) run(line string, code int, phrases ...string) {
	if s.err != nil {
		return
	}
	fmt.Println(paint.Paint(term.Bold, "$ "+line))
	cmd := s.command(line)
	output, err := cmd.CombinedOutput()
	fmt.Printf("%s", output)
	if got := cmd.ProcessState.ExitCode(); got != code {
		s.fail(errors.Join(fmt.Errorf("%q exited %d, not %d", line, got, code), err))
	} else if code != 0 || strings.Contains(line, "verify") {
		fmt.Println(paint.Paint(term.Dim, fmt.Sprintf("[exit %d]", got)))
	}
	s.expect(line, string(output), phrases)
}

func (s *stage) expect(source, output string, phrases []string) {
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			s.fail(fmt.Errorf("%q did not say %q", source, phrase))
		}
	}
}

// start runs a command in the background until the stage closes, at the latest.
func (s *stage) start(cmd *exec.Cmd) {
	if s.err == nil {
		if s.fail(cmd.Start()); s.err == nil {
			s.background = append(s.background, cmd)
		}
	}
}

// wait demands that a background command exits 0.
func (s *stage) wait(cmd *exec.Cmd) {
	if s.err == nil {
		s.fail(cmd.Wait())
	}
}

func (s *stage) close() {
	for _, cmd := range s.background {
		if cmd.ProcessState == nil {
			_ = cmd.Process.Kill() // the story has failed already
			_ = cmd.Wait()
		}
	}
}

// await quietly repeats a command that prints JSON Lines, until a row matches.
func await[Row any](s *stage, line string, matches func(Row) bool) (found Row) {
	for deadline := time.Now().Add(30 * time.Second); s.err == nil; time.Sleep(20 * time.Millisecond) {
		output, err := s.command(line).Output()
		var rows []Row
		for text := range bytes.Lines(output) {
			var row Row
			s.fail(json.Unmarshal(text, &row))
			rows = append(rows, row)
		}
		if i := slices.IndexFunc(rows, matches); i >= 0 {
			return rows[i]
		}
		if time.Now().After(deadline) || s.ctx.Err() != nil {
			s.fail(errors.Join(fmt.Errorf("%q never gave what the story needs", line), err))
		}
	}
	return found
}
