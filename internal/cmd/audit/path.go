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

// locateJournal is locatePath for a command that a bundle is of no use to.
func locateJournal(cmd *cobra.Command, args []string) (evidence.Source, error) {
	source, err := locatePath(cmd, args)
	if err == nil && source.Bundle {
		err = notJournal(source)
	}
	return source, err
}

func notJournal(source evidence.Source) error {
	return exit.Usagef("%s is a file, and no zip or tar; this command takes a home, a journal folder or an archive of one", source.Path)
}

// optionalPath turns the value of --journal into the PATH argument.
func optionalPath(flag string) []string {
	if flag == "" {
		return nil
	}
	return []string{flag}
}
