package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/ui/exit"
)

func testProgram() *cobra.Command {
	verify := &cobra.Command{
		Use:     "verify PATH",
		Long:    "Check every record, seal\nand file of a journal, and name the first that is broken.\n\nExit codes:\n  0  valid",
		Example: "  sp audit verify a-journal-with-a-name-that-is-too-long-for-a-line --trust trust.json",
		Args:    cobra.ExactArgs(1),
		RunE:    func(*cobra.Command, []string) error { return nil },
	}
	verify.Flags().Bool("json", false, "print the verdict as one JSON object, whatever the outcome")
	root, audit := &cobra.Command{Use: "sp"}, &cobra.Command{Use: "audit"}
	audit.AddCommand(verify)
	root.AddCommand(audit)
	return Root(root)
}

func TestMistakesOfUsageNameTheNextStep(t *testing.T) {
	for args, want := range map[string]string{
		"verify":                 "did you mean 'sp audit verify'?",
		"audti":                  "did you mean 'sp audit'?",
		"nonsense":               "run 'sp --help'",
		"audit verify":           "an argument is missing\nhint: the usage is 'sp audit verify PATH",
		"audit verify a hunter2": "too many arguments",
	} {
		var stderr strings.Builder
		root := testProgram()
		root.SetErr(&stderr)
		root.SetArgs(strings.Fields(args))
		if code := Run(root); code != exit.Usage || !strings.Contains(stderr.String(), want) || strings.Contains(stderr.String(), "hunter2") {
			t.Errorf("sp %s exited %d with %q, want %q", args, code, stderr.String(), want)
		}
	}
}

func TestHelpFitsTheWidthButForItsExamples(t *testing.T) {
	const width = 50
	verify, _, err := testProgram().Find([]string{"audit", "verify"})
	if err != nil {
		t.Fatal(err)
	}
	text := help(verify, width)
	if !strings.HasPrefix(text, "Check every record, seal and file") || !strings.Contains(text, verify.Example) || !strings.HasSuffix(text, "0  valid\n") {
		t.Errorf("got\n%s", text)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if len(line) > width && line != verify.Example {
			t.Errorf("too long: %s", line)
		}
	}
}
