package audit

import (
	"bufio"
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
	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/audit/view/report"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

type viewOptions struct {
	view    timeline.View
	reading readingFlags
	filters filterFlags
	follow  bool
}

// A viewRun is one run of sessions, actions or timeline.
type viewRun struct {
	*viewOptions
	ctx        context.Context
	stderr     io.Writer
	log        *timeline.Log
	identities []age.Identity
	// scope describes the filters.
	scope string
	// shown is the verdict that the person has seen, if any.
	shown *evidence.Verdict
}

func runView(cmd *cobra.Command, args []string, opts *viewOptions) error {
	query, err := opts.query(cmd, args)
	if err != nil {
		return err
	}
	log, err := openLog(cmd, opts.reading.request, query)
	if log == nil {
		return err
	}
	run := &viewRun{viewOptions: opts, ctx: cmd.Context(), stderr: cmd.ErrOrStderr(), log: log}
	if err == nil {
		run.identities, err = opts.reading.identities(cmd)
	}
	if err != nil {
		return abandonView(cmd, log.Verdict, err)
	}
	run.scope = describeFilter(query.Filter, log.SessionID, opts.reading.zone())
	if opts.follow {
		var stop func()
		run.ctx, stop = signal.NotifyContext(run.ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(run.ctx, stop) // a second signal kills
	}
	if !opts.reading.verdictInOutput() {
		run.shown, err = log.Verdict, log.Verdict.WriteText(run.stderr)
	}
	var summary *timeline.Summary
	err = cmp.Or(err, opts.reading.write(cmd, opts.follow, func(w io.Writer) (err error) {
		summary, err = run.write(w)
		return err
	}))
	if err == nil {
		err = run.conclude(summary)
	}
	if run.shown != log.Verdict {
		return abandonView(cmd, log.Verdict, err)
	}
	return viewExit(log.Verdict, err)
}

func (opts *viewOptions) query(cmd *cobra.Command, args []string) (timeline.Query, error) {
	query := timeline.Query{View: opts.view}
	err := opts.reading.resolve(cmd)
	if err != nil {
		return query, err
	}
	if opts.follow && (opts.reading.format == formatHTML || opts.reading.request.Source.Bundle) {
		return query, exit.Usagef("--follow goes with neither a report nor a bundle")
	}
	if opts.reading.format == formatHTML {
		query.BodyBytes = report.BodyBytes
	}
	query.Filter, err = opts.filters.parse(args, time.Now().In(opts.reading.zone()))
	return query, err
}

func openLog(cmd *cobra.Command, request evidence.Request, query timeline.Query) (*timeline.Log, error) {
	var finish func()
	request.Progress, finish = term.Progress(cmd.ErrOrStderr(), "verifying")
	defer finish()
	return timeline.Open(cmd.Context(), request, query)
}

func (run *viewRun) write(w io.Writer) (*timeline.Summary, error) {
	switch run.reading.format {
	case formatJSON:
		out := bufio.NewWriterSize(w, 64<<10)
		return run.stream(func(r *timeline.Row) error { return safetext.WriteJSON(out, run.view.JSON(r)) }, out.Flush)
	case formatCSV:
		out := table.NewCSV(w)
		if err := out.Write(run.view.CSVHeader()); err != nil {
			return nil, err
		}
		return run.stream(func(r *timeline.Row) error { return out.Write(run.view.CSV(r)) }, out.Flush)
	case formatHTML:
		return run.writeReport(w)
	}
	return run.writeTable(w)
}

// read passes on the rows, and with --follow those to come.
func (run *viewRun) read(emit func(*timeline.Row) error, flush func() error) (*timeline.Summary, error) {
	if run.follow {
		return run.log.Follow(run.ctx, run.identities, emit, flush)
	}
	return run.log.Read(run.ctx, run.identities, emit)
}

// stream writes rows of the view's one kind. What else there is to say goes to stderr.
func (run *viewRun) stream(write func(*timeline.Row) error, flush func() error) (*timeline.Summary, error) {
	wrote := false
	summary, err := run.read(func(r *timeline.Row) error {
		if r.IsLoss() && run.view != timeline.Timeline {
			return nil
		}
		wrote = true
		return write(r)
	}, flush)
	if err == nil || wrote {
		err = cmp.Or(err, flush())
	}
	if err == nil && run.view == timeline.Timeline {
		err = view.WriteFacts(run.stderr, term.Width(run.stderr), summary.Facts())
	}
	return summary, err
}

// writeTable needs the rows twice, since the summary and the widths come first.
// If they are many it reads them twice, rather than hold them.
func (run *viewRun) writeTable(w io.Writer) (*timeline.Summary, error) {
	const maxHeldBytes = 32 << 20
	width := term.Width(w)
	printer := view.New(w, view.Options{
		View: run.view, Zone: run.reading.zone(), Width: width, OneSession: run.log.SessionID != "", Live: run.follow,
	})
	var held []*timeline.Row
	heldBytes := 0
	summary, err := run.log.Read(context.WithoutCancel(run.ctx), run.identities, func(r *timeline.Row) error {
		printer.Measure(r)
		if heldBytes += r.Bytes(); heldBytes <= maxHeldBytes {
			held = append(held, r)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := run.writeHeading(w, width, summary); err != nil {
		return nil, err
	}
	printer.Begin(summary)
	if run.follow || heldBytes > maxHeldBytes {
		held = nil
		summary, err = run.read(printer.Print, printer.Flush)
	}
	for _, r := range held {
		err = cmp.Or(err, printer.Print(r))
	}
	if err != nil {
		return nil, errors.Join(err, printer.Flush())
	}
	return summary, printer.End(summary)
}

func (run *viewRun) writeHeading(w io.Writer, width int, summary *timeline.Summary) error {
	run.shown = run.log.Verdict
	if err := run.shown.WriteText(w); err != nil {
		return err
	}
	var facts timeline.Facts
	if run.scope != "" {
		facts = append(facts, timeline.Fact{Label: "only", Value: run.scope})
	}
	if run.view == timeline.Timeline {
		facts = append(facts, summary.Facts()...)
	}
	if len(facts) > 0 {
		fmt.Fprintln(w)
	}
	err := view.WriteFacts(w, width, facts)
	fmt.Fprintln(w)
	return err
}

func (run *viewRun) writeReport(w io.Writer) (*timeline.Summary, error) {
	var page report.Report
	summary, err := run.log.Read(run.ctx, run.identities, page.Add)
	if err != nil {
		return nil, err
	}
	verdict := run.log.Verdict
	var text strings.Builder
	if err := verdict.WriteText(&text); err != nil {
		return nil, err
	}
	level := report.Valid
	if !verdict.Valid() {
		level = report.Broken
	} else if err := cmp.Or(verdict.NoVerdict, summary.Err()); err != nil {
		level = report.Incomplete
		fmt.Fprintln(&text, "incomplete:", safetext.Line(hint.Explain(err)))
	}
	return summary, page.Write(w, report.Heading{
		Origin: verdict.Origin, Scope: run.scope, Written: time.Now(), Level: level, Verdict: text.String(), Summary: summary,
	})
}

// conclude says on stderr what must not scroll away with the heading.
func (run *viewRun) conclude(summary *timeline.Summary) error {
	if unopened := summary.Unopened(); unopened != "" {
		fmt.Fprintln(run.stderr, "not shown:", unopened)
	}
	if verdict := run.log.Verdict; !verdict.Valid() {
		return fmt.Errorf("the evidence is damaged: first broken sequence %d (%s)", verdict.FirstBroken(), verdict.Findings[0].Cause)
	}
	return summary.Err()
}
