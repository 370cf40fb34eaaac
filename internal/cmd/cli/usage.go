package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// withUsage rewords cobra's complaints about the number of arguments. It repeats
// none of them, since a stray one may be a secret.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		err := check(cmd, args)
		if err == nil || exit.HasCode(err, exit.Usage) || hint.Of(err) != "" {
			return err
		}
		problem := "an argument is missing"
		for fewer := range len(args) {
			if check(cmd, args[:fewer]) == nil {
				problem = "too many arguments"
			}
		}
		return hint.With(errors.New(problem), "the usage is '%s'; '%s --help' has examples", cmd.UseLine(), cmd.CommandPath())
	}
}

func missingSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		cmd.SetOut(cmd.ErrOrStderr())
		return exit.With(exit.Usage, cmd.Help())
	}
	err := fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
	if meant := suggestion(cmd, args[0]); meant != "" {
		return hint.With(err, "did you mean '%s'?", meant)
	}
	return err
}

// suggestion finds the command that a name may stand for: one with that very name
// a level down, as "verify" is under "audit", or else one that is spelled nearly so.
func suggestion(cmd *cobra.Command, name string) string {
	var below []string
	for _, group := range cmd.Commands() {
		for _, sub := range group.Commands() {
			if sub.Name() == name {
				below = append(below, sub.CommandPath())
			}
		}
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(name); len(below) == 0 && len(near) > 0 {
		return cmd.CommandPath() + " " + near[0]
	}
	return strings.Join(below, "' or '")
}
