package doctest

import (
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// A Shell runs blocks one after the other. The working folder and the variables
// carry over from command to command, as they would for a reader.
type Shell struct {
	// Start runs a script with sh -c, in whatever surroundings the page assumes.
	Start func(script string) testbin.Output
	// Replace holds pairs of an example on the page and its value in this run.
	Replace []string

	state string
}

// stateMark parts a command's output from the state that it leaves.
const stateMark = "\n--- state of the shell ---\n"

// Run runs a block, checks its exit codes and its output, and returns the output.
func (s *Shell) Run(t testing.TB, b Block) (printed string) {
	t.Helper()
	for _, c := range b.Commands {
		text := strings.NewReplacer(s.Replace...).Replace(c.Text)
		out := s.Start(s.state + "\nset -a\n{ " + text + "\n} 2>&1\nset -- $?\nprintf '%s' '" + stateMark + "'\n" +
			`DOCTEST_FOLDER=$PWD; export -p; echo 'cd "$DOCTEST_FOLDER"'; exit $1`)
		output, state, _ := strings.Cut(out.Stdout, stateMark)
		if out.Code != c.Exit {
			t.Fatalf("line %d: %s\nexited %d, want %d\n%s%s", c.Line, text, out.Code, c.Exit, output, out.Stderr)
		}
		s.state, printed = state, printed+output
	}
	if err := b.Check(printed); err != nil {
		t.Errorf("under %q %v", b.Heading, err)
	}
	return printed
}
