package audit

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

const (
	formatTable = "table"
	formatJSON  = "json"
	formatCSV   = "csv"
	formatHTML  = "html"
)

var formatsByExtension = map[string]string{".json": formatJSON, ".jsonl": formatJSON, ".csv": formatCSV, ".html": formatHTML, ".htm": formatHTML}

// readingFlags say what a decrypted view reads, with which key, and where it
// writes.
type readingFlags struct {
	request evidence.Request
	secrets secret.Flags
	journal string

	formats []string
	format  string
	json    bool
	output  string
	utc     bool
}

func (f *readingFlags) register(cmd *cobra.Command, html bool) {
	if f.formats = []string{formatTable, formatJSON, formatCSV}; html {
		f.formats = append(f.formats, formatHTML)
	}
	flags := cmd.Flags()
	flags.StringVar(&f.journal, "journal", "", "read the home, journal folder or bundle at `PATH` (default the home)")
	flags.StringVar(&f.request.Trust, "trust", "", "the trust `FILE`, from a copy kept off this machine")
	cli.StoreFlags(flags, &f.request.Stores)
	cli.SecretFlags(cmd.Flags(), &f.secrets)
	flags.StringVar(&f.format, "format", "", "`FORMAT`: "+strings.Join(f.formats, ", ")+" (default table, or what the name after -o suggests)")
	flags.BoolVar(&f.json, "json", false, "short for --format json")
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE` instead of stdout")
	flags.BoolVar(&f.utc, "utc", false, "read and print times in UTC instead of local time")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(f.formats, cobra.ShellCompDirectiveNoFileComp)))
}

// resolve checks the flags, and settles the format and the source.
func (f *readingFlags) resolve(cmd *cobra.Command) (err error) {
	suggested := formatsByExtension[strings.ToLower(filepath.Ext(f.output))]
	switch f.format = strings.ToLower(f.format); {
	case f.json && f.format != "" && f.format != formatJSON:
		return exit.Usagef("--json and --format %s contradict each other", f.format)
	case f.json:
		f.format = formatJSON
	case f.format == "" && suggested != "":
		f.format = suggested
	case f.format == "":
		f.format = formatTable
	}
	if !slices.Contains(f.formats, f.format) {
		return exit.Usagef("%s has no format %q; it has %s", cmd.Name(), f.format, strings.Join(f.formats, ", "))
	}
	if f.output == "-" {
		f.output = ""
	}
	if f.format == formatHTML && f.output == "" && term.IsTerminal(cmd.OutOrStdout()) {
		return exit.Usagef("the report is for a browser; give -o timeline.html")
	}
	var path []string
	if f.journal != "" {
		path = []string{f.journal}
	}
	if f.request.Source, err = locatePath(cmd, path); err != nil {
		return err
	}
	if f.output != "" && isWithin(f.output, f.request.Source.Path) {
		return exit.Usagef("-o %s would write into the evidence; name a file elsewhere", f.output)
	}
	return nil
}

// isWithin reports whether path is the file or folder outer, or lies in it.
func isWithin(path, outer string) bool {
	outerInfo, outerErr := os.Stat(outer)
	path, err := filepath.Abs(path)
	for ; err == nil && outerErr == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outerInfo) {
			return true
		}
	}
	return false
}

func (f *readingFlags) zone() *time.Location {
	if f.utc {
		return time.UTC
	}
	return time.Local
}

// identities falls back on the user's home, whose audit identity also reads a
// copy or a restored journal.
func (f *readingFlags) identities(cmd *cobra.Command) ([]age.Identity, error) {
	h := f.request.Source.Home
	if _, err := os.Stat(h.AuditIdentity()); h == "" || err != nil {
		h = ""
		if own, err := cli.Home(cmd); err == nil {
			if _, err := os.Stat(own.AuditIdentity()); err == nil {
				h = own
			}
		}
	}
	return secret.AuditIdentities(h, f.secrets)
}

// write lets fill write to stdout or the output file, which only its owner may
// read. The file appears whole, unless it must be live or is a device or a pipe.
func (f *readingFlags) write(cmd *cobra.Command, live bool, fill func(io.Writer) error) error {
	if f.output == "" {
		return fill(cmd.OutOrStdout())
	}
	if info, err := os.Lstat(f.output); !live && (err != nil || info.Mode().IsRegular()) {
		return file.WriteFunc(f.output, 0o600, fill)
	}
	out, err := os.OpenFile(f.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(out), out.Close())
}

// verdictInOutput reports whether the person sees the verdict on stdout.
func (f *readingFlags) verdictInOutput() bool { return f.format == formatTable && f.output == "" }

// viewExit ranks damage over any other failure.
func viewExit(v *evidence.Verdict, err error) error {
	switch {
	case err == nil:
		return v.Exit()
	case v == nil:
		return err
	case !v.Valid():
		return exit.With(exit.Failure, errors.Join(err, v.NoVerdict))
	}
	return errors.Join(err, v.NoVerdict)
}

// abandonView ends a view that has printed nothing. Damage is still reported.
func abandonView(cmd *cobra.Command, v *evidence.Verdict, err error) error {
	if v != nil && !v.Valid() {
		err = errors.Join(err, v.WriteText(cmd.ErrOrStderr()))
	}
	return viewExit(v, err)
}
