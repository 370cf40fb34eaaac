package main

import (
	"path/filepath"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestAJobThatDidNotDoItsWorkIsAnError(t *testing.T) {
	b := &bench{scratch: t.TempDir()}
	var err error
	if b.stopwatch, err = b.build(filepath.Join(testbin.Root(), "test"), "./bench/stopwatch"); err != nil {
		t.Fatal(err)
	}
	for script, sound := range map[string]bool{
		"echo done; echo":         true,
		"echo done; echo; exit 1": false,
		"echo failed; echo":       false,
		"echo done":               false,
	} {
		s, err := b.time(job{command: []string{"sh", "-c", script}, says: []string{"done"}, lines: 2})
		if (err == nil) != sound || s.wall <= 0 || s.peak <= 0 {
			t.Errorf("%q: got %+v, %v", script, s, err)
		}
	}
}

func TestTargets(t *testing.T) {
	for r, want := range map[row]string{
		{value: 1.5, atLeast: 1.5}: "met",
		{value: 1.4, atLeast: 1.5}: "**missed**",
		{value: 64, atMost: 64}:    "met",
		{value: 65, atMost: 64}:    "**missed**",
		{value: 30}:                "",
	} {
		if _, got := r.target(); got != want {
			t.Errorf("%+v: got %q", r, got)
		}
	}
}
