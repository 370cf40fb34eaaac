package view

import (
	"cmp"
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

// A printer prints the rows of one view: Measure them all, Begin, Print each, End.
type printer struct {
	w io.Writer
	*Listing
	width   int // of the terminal, or 0 for none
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

func newPrinter(w io.Writer, l *Listing) *printer {
	p := &printer{w: w, Listing: l, width: term.Width(w), layout: layouts[l.view], marked: l.opts.Follow}
	if len(l.Logs) > 1 {
		p.layout = slices.Concat(layout{originColumn}, p.layout)
	}
	for _, c := range p.layout {
		if l.opts.Follow {
			c.Reserve += c.live
		}
		p.columns = append(p.columns, c.Column)
	}
	p.table = table.New(w, p.width, term.PainterFor(w), p.columns)
	return p
}

func (p *printer) narrow() bool { return p.width > 0 && p.width < roomy }

// origin is empty if there is only one log.
func (p *printer) origin(r *timeline.Row) string {
	if len(p.Logs) == 1 {
		return ""
	}
	return r.Origin
}

func (p *printer) cells(r *timeline.Row) []table.Cell {
	cells := make([]table.Cell, len(p.layout))
	for i, c := range p.layout {
		cells[i] = c.cell(p, r)
	}
	return cells
}

// Measure makes room for a row.
func (p *printer) Measure(r *timeline.Row) {
	if p.isRemark(r) {
		return
	}
	if p.zone == "" && !r.Time.IsZero() {
		p.zone = r.Time.In(p.opts.Zone).Format("MST")
	}
	p.measured++
	p.marked = p.marked || Word(r.Mark) != string(timeline.Proven)
	p.table.Measure(p.cells(r))
}

// Begin prints the titles.
func (p *printer) Begin() {
	if p.measured == 0 && !p.opts.Follow {
		p.table.Rule(table.Cell{Text: "no " + [...]string{"rows", "sessions", "operations"}[p.view] + " to show"})
		return
	}
	if p.zone == "" {
		p.zone = time.Now().In(p.opts.Zone).Format("MST")
	}
	if p.narrow() {
		p.idLength = max(len("ses_abcd"), p.Summary.idLength())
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
func (p *printer) Print(r *timeline.Row) error {
	if p.isRemark(r) {
		p.table.Rule(table.Cell{Text: join(" ", Title(r), p.origin(r), r.SessionID) + ": " + Lines(r)[0], Style: term.Red})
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
	if p.view == timeline.Timeline {
		lines := Lines(r)
		if op := r.Operation; op != nil {
			lines = slices.Insert(lines, 1, p.agent(op), p.times(op))
		}
		cells[len(cells)-1] = table.Cell{Text: lines[0], OneLine: r.Operation != nil}
		for _, line := range lines[1:] {
			if line != "" {
				remarks = append(remarks, table.Cell{Text: line})
			}
		}
	}
	p.table.Row(cells, remarks...)
	if p.view != timeline.Timeline {
		p.printHits(r)
	}
	return p.table.Err()
}

// printHits says under a row where the text is, and what the columns have no room for.
func (p *printer) printHits(r *timeline.Row) {
	lines := hitLines(r)
	if op := r.Operation; op != nil && len(lines) > 0 {
		lines = append(lines, p.agent(op), p.times(op), describeDecision(op.Decision))
	}
	for _, line := range lines {
		if line != "" {
			p.table.Rule(table.Cell{Text: line})
		}
	}
}

// agent names the program behind an operation, if the filter hides the row that does.
func (p *printer) agent(op *timeline.Operation) string {
	if !p.filter.HidesSessions() || op.Executable == "" {
		return ""
	}
	return "agent " + join(" in ", short(op.Executable), short(op.Directory))
}

// times tells an operation's course, unless the row's own time says it all.
func (p *printer) times(op *timeline.Operation) string {
	day := cmp.Or(op.Sent, op.Finished, &op.Time).In(p.opts.Zone).Format(time.DateOnly)
	clock := func(t time.Time) string {
		return strings.TrimPrefix(t.In(p.opts.Zone).Format(time.DateTime+".000"), day+" ")
	}
	if len(op.Records) == 1 && op.Sent == nil {
		return ""
	}
	return join(", ", "asked "+clock(op.Time), prefixed("waited ", waited(op)),
		prefixed("sent ", optional(op.Sent, clock)), prefixed("finished ", optional(op.Finished, clock)))
}

// End explains the marks that were used.
func (p *printer) End() error {
	if err := p.table.Flush(); err != nil || !p.marked {
		return err
	}
	var legend Facts
	for _, word := range slices.Sorted(maps.Keys(p.Summary.Marks)) {
		legend = append(legend, Fact{Label: word, Value: Meanings[word]})
	}
	if _, err := io.WriteString(p.w, "\n"); err != nil {
		return err
	}
	return writeFacts(p.w, legend)
}
