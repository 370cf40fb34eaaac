// Package board shows a pass of the monitor, as a table or as a page.
package board

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/monitor"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// shownFindings is how many of a log's findings the table has. JSON has all.
const shownFindings = 5

// WriteTable writes a row for each log, and below them what there is to say of each.
func WriteTable(w io.Writer, p *monitor.Pass) error {
	if len(p.Rows) == 0 {
		return nil
	}
	var cells [][]table.Cell
	for _, r := range p.Rows {
		store := ""
		if len(p.Stores) > 1 {
			store = r.Store
		}
		style := map[int]term.Style{exit.Failure: term.Red, exit.NoVerdict: term.Yellow, exit.Short: term.Yellow}[r.ExitCode()]
		cells = append(cells, []table.Cell{
			{Text: r.Name()}, {Text: store}, {Text: string(r.State), Style: style}, {Text: number(r.FirstBroken)},
			{Text: strconv.FormatUint(r.Size, 10)}, {Text: strconv.FormatUint(r.MirroredThrough, 10)}, {Text: lastRun(r)}, {Text: existedBy(r)},
		})
	}
	err := table.Print(w, term.Width(w), []table.Column{
		{Title: "ORIGIN", Shrink: 24}, {Title: "STORE", Optional: true, Shrink: 16}, {Title: "STATE"}, {Title: "BROKEN AT", Right: true, Optional: true},
		{Title: "SIZE", Right: true}, {Title: "MIRRORED", Right: true, Drop: 1}, {Title: "LAST RUN", Drop: 2}, {Title: "TIMESTAMP", Optional: true, Drop: 3},
	}, cells)
	for _, r := range p.Rows {
		lines := remarks(r, shownFindings)
		if len(lines) > 0 {
			fmt.Fprintln(w)
			term.Sayf(w, "%s", safetext.Line(fmt.Sprintf("%s: %s", r.Name(), r.State)))
		}
		for _, line := range lines {
			term.Sayf(w, "  %s: %s", line.Label, safetext.Line(line.Text))
		}
	}
	return err
}

type remark struct{ Label, Text string }

func remarks(r monitor.Row, findings int) (lines []remark) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, remark{label, text})
		}
	}
	for _, f := range r.Findings[:min(len(r.Findings), findings)] {
		add("finding", describe(f))
		add("object", f.File)
	}
	if more := len(r.Findings) - findings; more > 0 {
		add("more findings", fmt.Sprintf("%d, which --json lists", more))
	}
	add("no verdict", r.Error)
	add("short", r.Short)
	for _, note := range r.Notes {
		add("note", note)
	}
	add("next", r.Next)
	return lines
}

func describe(f export.Evidence) string {
	text := string(f.Cause)
	if f.Sequence > 0 && f.Through > f.Sequence {
		text += fmt.Sprintf(" at %d to %d", f.Sequence, f.Through)
	} else if f.Sequence > 0 {
		text += fmt.Sprintf(" at %d", f.Sequence)
	}
	if !f.Since.IsZero() {
		text += ", since " + f.Since.Format(time.RFC3339)
	}
	return text + ": " + f.Detail
}

func number(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

func lastRun(r monitor.Row) string {
	if r.LastRun == nil {
		return "never"
	}
	return r.LastRun.UTC().Format(time.RFC3339)
}

func existedBy(r monitor.Row) string {
	if r.Timestamped == 0 {
		return ""
	}
	return fmt.Sprintf("%d existed by %s", r.Timestamped, r.ExistedBy.UTC().Format(time.RFC3339))
}
