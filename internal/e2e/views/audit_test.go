// Package views tests the decrypted views through sp-audit.
package views

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// command runs in Berlin, where the script's 09:00 is 10:00, with an empty home.
func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Build(t, "cmd/sp-audit"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "TZ=Europe/Berlin"}
	return cmd
}

func run(t *testing.T, code int, args ...string) testbin.Output {
	t.Helper()
	out := testbin.Run(t, command(t, args...))
	if out.Code != code {
		t.Fatalf("%q exited %d, want %d\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	return out
}

func reading(j *script.Journal, args ...string) []string {
	return append(args, "--journal", j.Home.Journal(), "--identity", j.Identity)
}

func view(t *testing.T, j *script.Journal, code int, args ...string) testbin.Output {
	t.Helper()
	return run(t, code, reading(j, args...)...)
}

type row map[string]any

func parseRows(t *testing.T, text string) (rows []row) {
	t.Helper()
	for line := range strings.Lines(text) {
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		var r row
		if err := decoder.Decode(&r); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		rows = append(rows, r)
	}
	return rows
}

// expectRows compares the named fields of each line of JSON, joined by spaces.
func expectRows(t *testing.T, out testbin.Output, fields string, want ...string) {
	t.Helper()
	var got []string
	for _, r := range parseRows(t, out.Stdout) {
		var values []string
		for field := range strings.FieldsSeq(fields) {
			if value := r[field]; value != nil && value != "" {
				values = append(values, fmt.Sprint(value))
			}
		}
		got = append(got, strings.Join(values, " "))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n%s\nwant:\n%s", fields, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// expectText looks for the parts in order, whatever the spacing.
func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q at its place in:\n%s", part, text)
		}
	}
}
