package auditcmd

import (
	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/evidence"
)

func verdictCommands() []*cobra.Command {
	return []*cobra.Command{newVerifyCommand(), newInspectCommand()}
}

// locatePath resolves the optional PATH argument, which defaults to the home.
func locatePath(cmd *cobra.Command, args []string) (evidence.Source, error) {
	if len(args) > 0 && args[0] == "" {
		return evidence.Source{}, cli.Usagef("PATH is empty")
	} else if len(args) > 0 {
		return evidence.Locate(args[0])
	}
	h, err := cli.Home(cmd)
	if err != nil {
		return evidence.Source{}, err
	}
	return evidence.Locate(string(h))
}
