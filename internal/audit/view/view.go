// Package view puts the rows and records of package timeline into words, and
// writes them as tables, JSON and CSV. It also decides where the verdict is
// printed, and what the exit code is.
package view

import (
	"context"
	"errors"
	"io"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/ui/exit"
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
	// Identities is called only once there is something to decrypt, since it may prompt.
	Identities func() ([]age.Identity, error)
	Format     string
	Zone       *time.Location
	Follow     bool
	// Output lets fill write to stdout or, if ToFile is set, to a file.
	Output func(fill func(io.Writer) error) error
	ToFile bool
	Stderr io.Writer
	// Report writes the format HTML.
	Report func(context.Context, io.Writer, *Listing) error
}

// verdictInOutput reports whether the person sees the verdict on stdout.
func (o *Options) verdictInOutput() bool { return o.Format == Table && !o.ToFile }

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
