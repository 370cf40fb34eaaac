package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

// A Listing is one run of sessions, actions or timeline.
type Listing struct {
	// Scope describes the filters.
	Scope string
	// Summary describes the rows that were last read.
	Summary *Summary
	// Logs has at least one log, and each has a verdict. A row names its own by Origin.
	Logs []*timeline.Log

	opts       *Options
	view       timeline.View
	filter     timeline.Filter
	sessionID  string // of all rows, if they have only one
	identities []age.Identity
	delivery   *delivery // nil without a cursor
	// shown is the first log's verdict as the person has seen it, if they have.
	shown *evidence.Verdict
}

// List verifies the logs and writes the rows that the query asks for.
func List(ctx context.Context, opts *Options, query timeline.Query) error {
	d, err := startDelivery(opts)
	if err != nil {
		return err
	}
	defer d.close()
	logs, err := opts.open(ctx, query)
	if logs == nil {
		return err
	}
	l := &Listing{opts: opts, view: query.View, filter: query.Filter, Logs: logs, sessionID: sessionOf(logs), delivery: d}
	l.Scope = describeFilter(query.Filter, l.sessionID, opts.Zone)
	write := opts.write
	if d != nil && err == nil {
		write = d.write
		err = d.compare(logs)
	}
	if err == nil {
		l.identities, err = opts.identities()
	}
	if err != nil {
		return l.end(err)
	}
	if opts.Follow {
		var stop func()
		ctx, stop = signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal kills
	}
	if !opts.verdictInOutput() {
		err = l.WriteVerdicts(opts.Stderr)
	}
	err = cmp.Or(err, write(func(w io.Writer) error { return l.write(ctx, w) }))
	if err == nil {
		err = l.conclude()
	}
	return l.end(err)
}

// RunsToTheEnd reports whether no filter drops any row after the first that it keeps.
func (l *Listing) RunsToTheEnd() bool {
	rest := l.filter
	rest.Since = time.Time{}
	return describeFilter(rest, l.sessionID, l.opts.Zone) == ""
}

func sessionOf(logs []*timeline.Log) string {
	for _, log := range logs {
		if log.SessionID != logs[0].SessionID {
			return ""
		}
	}
	return logs[0].SessionID
}

func (l *Listing) write(ctx context.Context, w io.Writer) error {
	switch l.opts.Format {
	case JSON, OCSF, Timesketch:
		return l.writeLines(ctx, w)
	case CSV:
		out := table.NewCSV(w)
		if err := out.Write(strings.Split(csvHeaders[l.view], ",")); err != nil {
			return err
		}
		return l.stream(ctx, func(r *row) error { return out.Write(rowCSV(l.view, r)) }, out.Flush)
	case HTML:
		return l.opts.Report(ctx, w, l)
	}
	return l.writeTable(ctx, w)
}

// Read passes the rows to use, and sums them up. If idle is set and the options
// say to follow, it goes on with the rows to come, and calls idle before it waits.
func (l *Listing) Read(ctx context.Context, use func(*timeline.Row) error, idle func() error) error {
	rows := timeline.Merge(ctx, l.Logs, l.identities)
	if l.opts.Follow && idle != nil {
		rows = l.Logs[0].Follow(ctx, l.identities, l.delivery.after(idle))
	}
	l.Summary = newSummary(len(l.Logs) > 1)
	for r, err := range rows {
		if err != nil {
			return err
		}
		if !l.delivery.passes(r) {
			continue
		}
		l.Summary.add(r)
		if err := use(r); err != nil {
			return err
		}
	}
	for _, log := range l.Logs {
		l.Summary.NotForIdentity += log.Unopened.NotForIdentity
		l.Summary.Unreadable += log.Unopened.Unreadable
	}
	return nil
}

// stream writes rows of the view's one kind. What else there is to say goes to stderr.
func (l *Listing) stream(ctx context.Context, write func(*row) error, flush func() error) error {
	wrote := false
	err := l.Read(ctx, func(r *row) error {
		if l.isRemark(r) {
			return nil
		}
		wrote = true
		return write(r)
	}, flush)
	if err == nil || wrote {
		err = cmp.Or(err, flush())
	}
	if err == nil && l.view == timeline.Timeline {
		err = writeFacts(l.opts.Stderr, l.Summary.facts())
	}
	return err
}

// isRemark reports whether a row stands between rows of another kind.
func (l *Listing) isRemark(r *row) bool { return r.IsLoss() && l.view != timeline.Timeline }

// writeTable needs the rows twice, since the summary and the widths come first.
// If they are many it reads them twice, rather than hold them.
func (l *Listing) writeTable(ctx context.Context, w io.Writer) error {
	const maxHeldBytes = 32 << 20
	p := newPrinter(w, l)
	var held []*row
	heldBytes := 0
	err := l.Read(context.WithoutCancel(ctx), func(r *row) error {
		p.Measure(r)
		if heldBytes += r.Bytes(); heldBytes <= maxHeldBytes {
			held = append(held, r)
		}
		return nil
	}, nil)
	if err != nil {
		return err
	}
	if err := l.writeHeading(w); err != nil {
		return err
	}
	p.Begin()
	if l.opts.Follow || heldBytes > maxHeldBytes {
		held = nil
		err = l.Read(ctx, p.Print, p.table.Flush)
	}
	for _, r := range held {
		err = cmp.Or(err, p.Print(r))
	}
	if err != nil {
		return errors.Join(err, p.table.Flush())
	}
	return p.End()
}

func (l *Listing) writeHeading(w io.Writer) error {
	if err := l.WriteVerdicts(w); err != nil {
		return err
	}
	var facts Facts
	facts.add("only", l.Scope)
	if l.view == timeline.Timeline {
		facts = append(facts, l.Summary.facts()...)
	}
	if len(facts) > 0 {
		fmt.Fprintln(w)
	}
	err := writeFacts(w, facts)
	fmt.Fprintln(w)
	return err
}

// conclude says on stderr what must not scroll away with the heading.
func (l *Listing) conclude() error {
	if unopened := l.Summary.NotShown(); unopened != "" {
		fmt.Fprintln(l.opts.Stderr, "not shown:", unopened)
	}
	return cmp.Or(l.damage(), l.delivery.missing(), l.Summary.Err())
}
