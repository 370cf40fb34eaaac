//go:build race

package testbin

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// A spy keeps the errors that would fail its test.
type spy struct {
	testing.TB
	errors string
}

func (s *spy) Errorf(format string, args ...any) { s.errors += fmt.Sprintf(format, args...) }

func TestARaceInAProgramFailsTheTest(t *testing.T) {
	program := Build(t, "internal/testkit/testbin/testdata/racy")
	for name, run := range map[string]func(testing.TB){
		"child": func(t testing.TB) { Run(t, exec.Command(program)) },
		"silent grandchild": func(t testing.TB) {
			cmd := exec.Command("sh", "-c", `"$0" 2>/dev/null; exit 0`, program)
			cmd.Env = WatchRaces(t)
			Run(t, cmd)
		},
	} {
		var s spy
		t.Run(name, func(t *testing.T) {
			s.TB = t
			run(&s)
		})
		if !strings.Contains(s.errors, "racy/main.go") {
			t.Errorf("%s: the race went unnoticed: %q", name, s.errors)
		}
	}
}
