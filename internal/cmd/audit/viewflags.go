package audit

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/cursor"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/gather"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// readingFlags say what a decrypted view reads, with which key, and where it
// writes.
type readingFlags struct {
	view.Options
	logs      gather.Options
	formats   []string
	json, utc bool
}

func (f *readingFlags) register(cmd *cobra.Command, moreFormats ...string) {
	f.formats = append([]string{view.Table, view.JSON, view.CSV}, moreFormats...)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.logs.Journals, "journal", nil, "read the home, journal folder, archive or bundle at `PATH` (repeatable; default the home)")
	flags.StringVar(&f.logs.Mirror, "mirror", "", "read each log that --trust names straight from the store at `URL`")
	flags.StringArrayVar(&f.logs.Origins, "origin", nil, "read only the log of this `NAME`, and those that it succeeded (repeatable)")
	flags.StringArrayVar(&f.logs.Trusts, "trust", nil, "a trust file, a kit or a folder of them at `PATH`, kept off the machines (repeatable)")
	cli.StoreFlags(flags, &f.logs.Request.Stores)
	tsaCAFlag(flags, &f.logs.Request.TSACA)
	cli.SecretFlags(cmd.Flags(), &f.Secrets)
	flags.StringArrayVar(&f.Keys, "keys", nil, "also read with the keys in `FILE`, which 'audit share' wrote for --identity (repeatable)")
	flags.StringVar(&f.Format, "format", "", "`FORMAT`: "+strings.Join(f.formats, ", ")+" (default table, or what the name after -o suggests)")
	flags.BoolVar(&f.json, "json", false, "short for --format json")
	flags.StringVarP(&f.Output, "output", "o", "", "write to `FILE` instead of stdout")
	flags.BoolVar(&f.utc, "utc", false, "read and print times in UTC instead of local time")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(f.formats, cobra.ShellCompDirectiveNoFileComp)))
}

// resolve checks the flags, and settles the format and the logs.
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
	if err := f.findLogs(cmd); err != nil {
		return err
	}
	f.Stdout, f.Stderr = cmd.OutOrStdout(), cmd.ErrOrStderr()
	if f.Zone = time.Local; f.utc {
		f.Zone = time.UTC
	}
	return f.Check()
}

func (f *readingFlags) findLogs(cmd *cobra.Command) error {
	f.logs.Locate = func(path []string) (evidence.Source, error) { return locatePath(cmd, path) }
	f.logs.UserHome, _ = cli.Home(cmd) // logs are read without one too
	f.logs.Alone = f.logs.Alone || f.Follow
	if f.Cursor != "" {
		f.logs.Awaited = cursor.Awaited(f.Cursor)
	}
	inputs, notes, err := gather.Logs(cmd.Context(), f.logs)
	for _, note := range notes {
		term.Sayf(cmd.ErrOrStderr(), "note: %s", safetext.Line(note))
	}
	f.Inputs = inputs
	return err
}
