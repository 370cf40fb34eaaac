package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const (
	toldFile       = "told.json"
	commandTimeout = time.Minute
)

// ParseCommand splits a command at its spaces, unless all of it names a program.
// No shell ever sees it.
func ParseCommand(command string) ([]string, error) {
	words := strings.Fields(command)
	if _, err := exec.LookPath(command); err == nil || len(words) == 0 {
		words = []string{command}
	}
	program, err := exec.LookPath(words[0])
	if err == nil {
		words[0], err = filepath.Abs(program)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("--on-change: %w", err), "give a program and its arguments; put quotes, pipes and the like in a script")
	}
	return words, nil
}

// summary differs whenever there is something new to tell of a row.
func summary(r Row) string {
	text := fmt.Sprint(r.State, " ", r.Short != "")
	for _, f := range r.Findings {
		text += fmt.Sprintf(" %s %q", f.Harm, f.Acknowledge)
	}
	return text
}

// Tell runs the command with the rows that have changed since it last succeeded,
// as JSON Lines on its standard input. A log that it has never been told of counts
// as having been ok. Without a state folder, that goes for every log.
func Tell(ctx context.Context, command []string, state string, rows []Row, output io.Writer) error {
	told := map[string]string{}
	path := filepath.Join(state, toldFile)
	if state != "" {
		saved, _ := file.Read(path, 64<<20)
		_ = json.Unmarshal(saved, &told) // if it is lost, what is wrong is told again
	}
	now := map[string]string{}
	maps.Copy(now, told)
	var changed bytes.Buffer
	for _, row := range rows {
		key := row.Store + " " + row.Folder
		last, known := told[key]
		if !known {
			last = summary(Row{State: OK})
		}
		if summary(row) != last {
			now[key] = summary(row)
			if err := safetext.WriteJSON(&changed, row); err != nil {
				return err
			}
		}
	}
	if changed.Len() == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin = &changed
	cmd.Stdout = output
	cmd.Stderr = output
	cmd.WaitDelay = time.Second
	if err := cmd.Run(); err != nil {
		return hint.With(fmt.Errorf("the --on-change command failed: %w", err), "it has %s, and gets these rows again at the next pass", commandTimeout)
	}
	saved, err := json.Marshal(now)
	if err != nil || state == "" {
		return err
	}
	return file.Write(path, saved, 0o600)
}
