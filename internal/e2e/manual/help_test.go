//go:build unix

package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/cmd/sp"
	"github.com/spoor-audit/spoor/internal/host/program"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// invocation matches a command of ours in a line of shell, up to where the next begins.
var invocation = regexp.MustCompile(`(?:^|[\s(])sp(-audit)?((?: +(?:'[^']*'|"[^"]*"|[^\s|;&<>#)'"]+)+)*)`)

var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)

// invoked returns the commands that shell text names, and fails the test for a
// subcommand or a flag that does not exist.
func invoked(t *testing.T, where, shell string) map[string]bool {
	t.Helper()
	paths := map[string]bool{}
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(shell, "\\\n", " "), -1) {
		words := shellWord.FindAllString(strings.TrimPrefix(match[1], "-")+match[2], -1)
		cmd, rest, err := commandTree().Find(words)
		if err != nil || cmd.HasSubCommands() && !cmd.Runnable() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
			t.Errorf("%s: there is no command for%s", where, match[0])
			continue
		}
		cmd.InitDefaultHelpFlag()
		if match[1] != "" && cmd.Name() == "audit" {
			cmd.Version = program.Version() // in sp-audit, this command is the root
		}
		cmd.InitDefaultVersionFlag()
		for _, word := range rest {
			name, _, _ := strings.Cut(word, "=")
			long, isLong := strings.CutPrefix(name, "--")
			if isLong && long != "" && cmd.Flag(long) == nil || !isLong && len(name) == 2 && name[0] == '-' && cmd.Flags().ShorthandLookup(name[1:]) == nil {
				t.Errorf("%s: %s has no flag %s", where, cmd.CommandPath(), name)
			}
		}
		for ; cmd != nil; cmd = cmd.Parent() {
			paths[cmd.CommandPath()] = true
		}
	}
	return paths
}

func commandTree() *cobra.Command { return cli.Root(sp.New()) }

func eachCommand(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		eachCommand(sub, visit)
	}
}

func helpOf(t *testing.T, cmd *cobra.Command) string {
	t.Helper()
	var printed strings.Builder
	root := commandTree()
	root.SetOut(&printed)
	root.SetArgs(append(strings.Fields(cmd.CommandPath())[1:], "--help"))
	if code := cli.Run(root); code != 0 {
		t.Fatalf("%s --help exited %d", cmd.CommandPath(), code)
	}
	return printed.String()
}

func TestEveryHelpHasAnExampleWhoseFlagsExist(t *testing.T) {
	eachCommand(commandTree(), func(cmd *cobra.Command) {
		_, examples, _ := strings.Cut(helpOf(t, cmd), "\nExamples:\n")
		examples, _, _ = strings.Cut(examples, "\n\n")
		if path := cmd.CommandPath(); !invoked(t, "the help of "+path, examples)[path] {
			t.Errorf("the help of %s has no example of it", path)
		}
	})
}

func TestEveryAuditHelpEndsWithTheExitCodes(t *testing.T) {
	audit, _, err := commandTree().Find([]string{"audit"})
	must.OK(t, err)
	codes := regexp.MustCompile(`\nExit codes:\n  0  .+\n  1  .+\n  2  .+\n  3  .+\n(?:     .+\n)*  4  .+\n$`)
	eachCommand(audit, func(cmd *cobra.Command) {
		if help := helpOf(t, cmd); !codes.MatchString(help) {
			t.Errorf("the help of %s does not end with the exit codes:\n%s", cmd.CommandPath(), help)
		}
	})
}

func TestCommandsInProseExist(t *testing.T) {
	for _, page := range pages(t) {
		for _, span := range codeSpan.FindAllString(prose(t, page), -1) {
			// Tables write choices as a\|b and options as [--flag].
			if span = strings.NewReplacer("`", "", "[", "", "]", "", `\|`, "|").Replace(span); strings.HasPrefix(span, "sp") {
				invoked(t, page, span)
			}
		}
	}
}
