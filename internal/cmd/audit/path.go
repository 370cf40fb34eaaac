package audit

import (
	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// locatePath resolves the optional PATH argument, which defaults to the home.
func locatePath(cmd *cobra.Command, args []string) (evidence.Source, error) {
	h, err := cli.Home(cmd)
	path := string(h)
	if len(args) > 0 {
		path = args[0] // which needs no home
	} else if err != nil {
		return evidence.Source{}, err
	}
	if path == "" {
		return evidence.Source{}, exit.Usagef("PATH is empty")
	}
	source, err := evidence.Locate(path)
	source.UserHome = h
	return source, err
}
