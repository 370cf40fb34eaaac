// Package cli holds what all commands share: help, error reports and the common flags.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/program"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// auditMark is the annotation of a command tree in which exit code 1 means
// evidence, so that an ordinary failure must not use it.
const auditMark = "audit"

// MarkAudit makes a plain error under cmd exit with [exit.NoVerdict].
func MarkAudit(cmd *cobra.Command) { cmd.Annotations = map[string]string{auditMark: "true"} }

// Root turns cmd into the root of a program.
func Root(cmd *cobra.Command) *cobra.Command {
	cmd.Version = program.Version()
	cmd.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	cmd.SetHelpFunc(printHelp)
	cmd.SilenceErrors, cmd.SilenceUsage, cmd.DisableAutoGenTag = true, true, true
	cmd.PersistentFlags().String("home", "", "Spoor's home `DIR` (default $SPOOR_HOME, else the user's state folder)")
	return cmd
}

// Home returns the home that the command line or the environment names.
func Home(cmd *cobra.Command) (home.Home, error) {
	dir, err := cmd.Flags().GetString("home")
	if err != nil {
		return "", err
	}
	return home.Find(dir)
}

// Run executes a program, reports its error and returns its exit code.
func Run(root *cobra.Command) int {
	started := false
	prepare(root, &started)
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return exit.OK
	}
	failure := &exit.Error{Code: exit.Usage, Err: err}
	if !errors.As(err, &failure) && started {
		failure.Code = failureCode(cmd)
	}
	if failure.Err == nil {
		return failure.Code
	}
	next := hint.Of(err)
	if next == "" && failure.Code == exit.Usage {
		next = fmt.Sprintf("run '%s --help'", cmd.CommandPath())
	}
	term.Sayf(cmd.ErrOrStderr(), "%s: %s", root.Name(), indented(err.Error()))
	if next != "" {
		term.Sayf(cmd.ErrOrStderr(), "hint: %s", indented(next))
	}
	return failure.Code
}

// indented keeps the later lines of a message from passing for other output.
func indented(message string) string {
	return strings.ReplaceAll(safetext.Lines(strings.ReplaceAll(strings.TrimSpace(message), "\t", "  ")), "\n", "\n  ")
}

// prepare notes when a command starts to run, since errors before that are
// about usage. It also makes a mistyped subcommand such an error: cobra would
// print help and exit 0, which a script would take for "valid".
func prepare(cmd *cobra.Command, started *bool) {
	watchRepeats(cmd)
	if cmd.Args != nil {
		cmd.Args = withUsage(cmd.Args)
	}
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := checkRepeats(cmd); err != nil {
				return err
			}
			*started = true
			return run(cmd, args)
		}
	} else if cmd.HasSubCommands() {
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, missingSubcommand
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}

func failureCode(cmd *cobra.Command) int {
	for ; cmd != nil; cmd = cmd.Parent() {
		if cmd.Annotations[auditMark] != "" {
			return exit.NoVerdict
		}
	}
	return exit.Failure
}
