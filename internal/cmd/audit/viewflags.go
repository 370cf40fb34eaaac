package audit

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// readingFlags say what a decrypted view reads, with which key, and where it
// writes.
type readingFlags struct {
	view.Options
	request   evidence.Request
	journal   string
	formats   []string
	json, utc bool
}

func (f *readingFlags) register(cmd *cobra.Command, html bool) {
	if f.formats = []string{view.Table, view.JSON, view.CSV}; html {
		f.formats = append(f.formats, view.HTML)
	}
	flags := cmd.Flags()
	flags.StringVar(&f.journal, "journal", "", "read the home, journal folder, archive or bundle at `PATH` (default the home)")
	flags.StringVar(&f.request.Trust, "trust", "", "the trust `FILE`, from a copy kept off this machine")
	cli.StoreFlags(flags, &f.request.Stores)
	tsaCAFlag(flags, &f.request.TSACA)
	cli.SecretFlags(cmd.Flags(), &f.Secrets)
	flags.StringArrayVar(&f.Keys, "keys", nil, "also read with the keys in `FILE`, which 'audit share' wrote for --identity (repeatable)")
	flags.StringVar(&f.Format, "format", "", "`FORMAT`: "+strings.Join(f.formats, ", ")+" (default table, or what the name after -o suggests)")
	flags.BoolVar(&f.json, "json", false, "short for --format json")
	flags.StringVarP(&f.Output, "output", "o", "", "write to `FILE` instead of stdout")
	flags.BoolVar(&f.utc, "utc", false, "read and print times in UTC instead of local time")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(f.formats, cobra.ShellCompDirectiveNoFileComp)))
}

// resolve checks the flags, and settles the format and the source.
func (f *readingFlags) resolve(cmd *cobra.Command) (err error) {
	if f.Format, err = chooseFormat(cmd.Name(), f.formats, f.Format, f.json, f.Output); err != nil {
		return err
	}
	if f.Output == "-" {
		f.Output = ""
	}
	if f.Format == view.HTML && f.Output == "" && term.IsTerminal(cmd.OutOrStdout()) {
		return exit.Usagef("the report is for a browser; give -o timeline.html")
	}
	var path []string
	if f.journal != "" {
		path = []string{f.journal}
	}
	if f.request.Source, err = locatePath(cmd, path); err != nil {
		return err
	}
	f.Inputs = []timeline.Input{{Request: f.request}}
	f.Stdout, f.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if f.Zone = time.Local; f.utc {
		f.Zone = time.UTC
	}
	return f.Check()
}
