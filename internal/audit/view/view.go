// Package view prints the decrypted views for a terminal.
package view

import (
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// roomy is the width from which every row has its date and its whole ids.
const roomy = 140

// Options describe a table.
type Options struct {
	View timeline.View
	Zone *time.Location
	// Width is that of the terminal, or 0 for none.
	Width int
	// OneSession leaves the session's id out of each row.
	OneSession bool
	// Live makes room for rows that cannot be measured first.
	Live bool
}

// A Printer prints the rows of one view: Measure them all, Begin, Print each, End.
type Printer struct {
	w       io.Writer
	opts    Options
	layout  layout
	table   *table.Table
	columns []table.Column

	// zone and day are those of the last row printed.
	zone, day string
	idLength  int
	measured  int
	// marked is true if any row is other than plainly proven.
	marked bool
}

// New returns a printer to w.
func New(w io.Writer, opts Options) *Printer {
	p := &Printer{w: w, opts: opts, layout: layouts[opts.View], marked: opts.Live}
	for _, c := range p.layout {
		if opts.Live {
			c.Reserve += c.live
		}
		p.columns = append(p.columns, c.Column)
	}
	p.table = table.New(w, opts.Width, term.PainterFor(w), p.columns)
	return p
}

func (p *Printer) narrow() bool { return p.opts.Width > 0 && p.opts.Width < roomy }

// isRule reports whether a row is a remark between rows of another kind.
func (p *Printer) isRule(r *timeline.Row) bool { return r.IsLoss() && p.opts.View != timeline.Timeline }

func (p *Printer) cells(r *timeline.Row) []table.Cell {
	cells := make([]table.Cell, len(p.layout))
	for i, c := range p.layout {
		cells[i] = c.cell(p, r)
	}
	return cells
}

// Measure makes room for a row.
func (p *Printer) Measure(r *timeline.Row) {
	if p.isRule(r) {
		return
	}
	if p.zone == "" && !r.Time.IsZero() {
		p.zone = r.Time.In(p.opts.Zone).Format("MST")
	}
	p.measured++
	p.marked = p.marked || r.Word() != string(timeline.Proven)
	p.table.Measure(p.cells(r))
}

// Begin prints the titles, given the summary of the rows measured.
func (p *Printer) Begin(summary *timeline.Summary) {
	if p.measured == 0 && !p.opts.Live {
		p.table.Rule(table.Cell{Text: "no " + [...]string{"rows", "sessions", "operations"}[p.opts.View] + " to show"})
		return
	}
	if p.zone == "" {
		p.zone = time.Now().In(p.opts.Zone).Format("MST")
	}
	if p.narrow() {
		p.idLength = max(len("ses_abcd"), summary.IDLength())
	}
	// Some columns are known only now. The table reads p.columns when it lays out.
	sample := make([]table.Cell, len(p.layout))
	for i, c := range p.layout {
		p.columns[i].Title = strings.ReplaceAll(c.Title, "ZONE", p.zone)
		if c.sample != nil {
			sample[i].Text = c.sample(p)
		}
	}
	p.table.Measure(sample)
	p.table.Header()
}

// Print prints a row.
func (p *Printer) Print(r *timeline.Row) error {
	if p.isRule(r) {
		p.table.Rule(table.Cell{Text: strings.TrimSpace(r.Title()+" "+r.SessionID) + ": " + r.Lines()[0], Style: term.Red})
		return p.table.Err()
	}
	if t := r.Time.In(p.opts.Zone); !t.IsZero() {
		day, zone := t.Format("Monday 2006-01-02"), t.Format("MST")
		if zone != p.zone || day != p.day && p.narrow() {
			p.table.Rule(table.Cell{Text: day + ", times in " + zone, Style: term.Dim})
		}
		p.day, p.zone = day, zone
	}
	cells := p.cells(r)
	var remarks []table.Cell
	if p.opts.View == timeline.Timeline {
		lines := r.Lines()
		cells[len(cells)-1] = table.Cell{Text: lines[0], OneLine: r.Operation != nil}
		for _, line := range lines[1:] {
			remarks = append(remarks, table.Cell{Text: line})
		}
	}
	p.table.Row(cells, remarks...)
	return p.table.Err()
}

// Flush writes the rows printed so far.
func (p *Printer) Flush() error { return p.table.Flush() }

// End explains the marks that were used.
func (p *Printer) End(summary *timeline.Summary) error {
	if err := p.Flush(); err != nil || !p.marked {
		return err
	}
	var legend timeline.Facts
	for _, word := range slices.Sorted(maps.Keys(summary.Marks)) {
		legend = append(legend, timeline.Fact{Label: word, Value: timeline.Meanings[word]})
	}
	if _, err := io.WriteString(p.w, "\n"); err != nil {
		return err
	}
	return WriteFacts(p.w, p.opts.Width, legend)
}
