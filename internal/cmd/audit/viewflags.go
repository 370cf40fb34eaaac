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
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

var formatsByExtension = map[string]string{".json": view.JSON, ".jsonl": view.JSON, ".csv": view.CSV, ".html": view.HTML, ".htm": view.HTML}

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
	follow  bool
}

func (f *readingFlags) register(cmd *cobra.Command, html bool) {
	if f.formats = []string{view.Table, view.JSON, view.CSV}; html {
		f.formats = append(f.formats, view.HTML)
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
	case f.json && f.format != "" && f.format != view.JSON:
		return exit.Usagef("--json and --format %s contradict each other", f.format)
	case f.json:
		f.format = view.JSON
	case f.format == "" && suggested != "":
		f.format = suggested
	case f.format == "":
		f.format = view.Table
	}
	if !slices.Contains(f.formats, f.format) {
		return exit.Usagef("%s has no format %q; it has %s", cmd.Name(), f.format, strings.Join(f.formats, ", "))
	}
	if f.output == "-" {
		f.output = ""
	}
	if f.format == view.HTML && f.output == "" && term.IsTerminal(cmd.OutOrStdout()) {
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
	if f.follow && (f.format == view.HTML || f.request.Source.Bundle) {
		return exit.Usagef("--follow goes with neither a report nor a bundle")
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

// options checks the flags, and returns what they ask for.
func (f *readingFlags) options(cmd *cobra.Command) (*view.Options, error) {
	if err := f.resolve(cmd); err != nil {
		return nil, err
	}
	opts := &view.Options{
		Request: f.request, Format: f.format, Zone: time.Local, Follow: f.follow, ToFile: f.output != "", Stderr: cmd.ErrOrStderr(),
		Identities: func() ([]age.Identity, error) { return f.identities(cmd) },
		Output:     func(fill func(io.Writer) error) error { return f.write(cmd, fill) },
	}
	if f.utc {
		opts.Zone = time.UTC
	}
	return opts, nil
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
func (f *readingFlags) write(cmd *cobra.Command, fill func(io.Writer) error) error {
	if f.output == "" {
		return fill(cmd.OutOrStdout())
	}
	if info, err := os.Lstat(f.output); !f.follow && (err != nil || info.Mode().IsRegular()) {
		return file.WriteFunc(f.output, 0o600, fill)
	}
	out, err := os.OpenFile(f.output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(out), out.Close())
}
