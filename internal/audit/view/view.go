// Package view puts the rows and records of package timeline into words, and
// writes them as tables, JSON and CSV. It also decides where the verdict is
// printed, and what the exit code is.
package view

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// The formats.
const (
	Table = "table"
	JSON  = "json"
	CSV   = "csv"
	HTML  = "html"
)

// Options say what a view reads, and where and how it writes.
type Options struct {
	Request evidence.Request
	Secrets secret.Flags
	// Home is the user's own, if there is one.
	Home home.Home

	Format string
	Zone   *time.Location
	Follow bool
	// Output is a file to write instead of Stdout, if any.
	Output         string
	Stdout, Stderr io.Writer
	// Report writes the format HTML.
	Report func(context.Context, io.Writer, *Listing) error
}

// Check refuses options that do not go together, or that would harm the evidence.
func (o *Options) Check() error {
	if o.Output != "" && isWithin(o.Output, o.Request.Source.Path) {
		return exit.Usagef("-o %s would write into the evidence; name a file elsewhere", o.Output)
	}
	if o.Follow && (o.Format == HTML || o.Request.Source.Bundle) {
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

// identities falls back on the user's home, whose audit identity also reads a
// copy or a restored journal. It may prompt.
func (o *Options) identities() ([]age.Identity, error) {
	for _, h := range []home.Home{o.Request.Source.Home, o.Home} {
		if _, err := os.Stat(h.AuditIdentity()); h != "" && err == nil {
			return secret.AuditIdentities(h, o.Secrets)
		}
	}
	return secret.AuditIdentities("", o.Secrets)
}

// write lets fill write to stdout or the output file, which only its owner may
// read. The file appears whole, unless it must be live or is a device or a pipe.
func (o *Options) write(fill func(io.Writer) error) error {
	if o.Output == "" {
		return fill(o.Stdout)
	}
	defer o.warnIfExposed()
	if info, err := os.Lstat(o.Output); !o.Follow && (err != nil || info.Mode().IsRegular()) {
		return file.WriteFunc(o.Output, 0o600, fill)
	}
	out, err := os.OpenFile(o.Output, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(fill(out), out.Close())
}

func (o *Options) warnIfExposed() {
	if file.Exposed(o.Output) {
		term.Sayf(o.Stderr, "warning: other users can read %s, which holds decrypted records", safetext.Line(o.Output))
	}
}

// verdictInOutput reports whether the person sees the verdict on stdout.
func (o *Options) verdictInOutput() bool { return o.Format == Table && o.Output == "" }

// request shows progress until finish is called.
func (o *Options) request() (request evidence.Request, finish func()) {
	request = o.Request
	request.Progress, finish = term.Progress(o.Stderr, "verifying")
	return request, finish
}

func (o *Options) open(ctx context.Context, query timeline.Query) (*timeline.Log, error) {
	request, finish := o.request()
	defer finish()
	return timeline.Open(ctx, request, query)
}

// abandon ends a view that has printed nothing. Damage is still reported.
func (o *Options) abandon(v *evidence.Verdict, err error) error {
	if _, usage := errors.AsType[timeline.MatchError](err); usage {
		err = exit.With(exit.Usage, err)
	}
	if v != nil && !v.Valid() {
		err = errors.Join(err, v.WriteText(o.Stderr))
	}
	return end(v, err)
}

// end ranks damage over any other failure.
func end(v *evidence.Verdict, err error) error {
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
