// Package table writes rows of hostile text as a table that fits the terminal,
// or as CSV that is safe to open in a spreadsheet.
//
// [Print] writes a table that is held whole. A [Table] holds no rows, so it suits
// any number of them: measure them all, write the header, and then write them.
package table

import (
	"bufio"
	"io"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/spoor-audit/spoor/internal/ui/term"
)

const (
	gutter = "  "
	// hang indents the rest of a long cell, so that it cannot pass for another.
	hang = "  "
	// maxPadded keeps one long cell from padding every other row.
	maxPadded = 80
)

// A Column says how cells give way when the terminal is narrow.
type Column struct {
	Title string
	Right bool // aligns to the right
	// Reserve is the least width, for rows that cannot be measured first.
	Reserve int
	// Shrink is the width that the column may be cut to, or 0 for none.
	Shrink int
	// Drop, if positive, lets the column be left out. The highest goes first.
	Drop int
	// Optional leaves the column out if no measured cell has text.
	Optional bool
	// Wrap continues a long cell on further lines. Only the last column may.
	Wrap bool
}

// A Cell is any text, with a style for a terminal that has colour.
type Cell struct {
	Text  string
	Style term.Style
	// OneLine cuts the text even in a column that wraps.
	OneLine bool
}

// A Table writes aligned rows. Write errors surface in [Table.Flush].
type Table struct {
	out     *bufio.Writer
	width   int
	painter term.Painter
	columns []Column
	widths  []int // 0 for a column that is left out
}

// New returns a table of at most width columns, or of any width if that is 0.
func New(w io.Writer, width int, painter term.Painter, columns []Column) *Table {
	t := &Table{out: bufio.NewWriter(w), width: width, painter: painter, columns: columns}
	for _, c := range columns {
		t.widths = append(t.widths, c.Reserve)
	}
	return t
}

// Measure makes room for a row.
func (t *Table) Measure(cells []Cell) {
	for i, cell := range cells {
		t.widths[i] = max(t.widths[i], displaywidth.String(clean(cell.Text)))
	}
}

// Header fixes the layout and writes the titles.
func (t *Table) Header() { t.Row(t.layOut()) }

// layOut settles the width of each column, and returns the titles.
func (t *Table) layOut() []Cell {
	titles := make([]Cell, len(t.columns))
	for i, c := range t.columns {
		titles[i] = Cell{Text: c.Title, Style: term.Bold}
		if t.widths[i] > 0 || !c.Optional {
			t.widths[i] = max(t.widths[i], displaywidth.String(c.Title))
		}
		if i < len(t.columns)-1 {
			t.widths[i] = min(t.widths[i], maxPadded)
		}
	}
	if t.width > 0 {
		t.fit()
	}
	return titles
}

// Row writes one row. Each of more is a further line of the last column.
func (t *Table) Row(cells []Cell, more ...Cell) {
	last := len(t.widths) - 1
	for last > 0 && t.widths[last] == 0 {
		last--
	}
	owed, indent := 0, 0 // spaces wait for text, so that no line ends in them
	for i, cell := range cells[:last+1] {
		if t.widths[i] == 0 {
			continue
		}
		if i == last && t.columns[i].Wrap {
			t.wrapped(append([]Cell{cell}, more...), owed, indent)
			break
		}
		text := clean(cell.Text)
		if t.width > 0 {
			text = displaywidth.TruncateString(text, t.widths[i], ellipsis)
		}
		spare := max(0, t.widths[i]-displaywidth.String(text))
		if t.columns[i].Right {
			owed, spare = owed+spare, 0
		}
		if text != "" {
			t.put(owed, cell.Style, text)
			owed = 0
		}
		owed, indent = owed+spare+len(gutter), indent+t.widths[i]+len(gutter)
	}
	t.put(0, "", "\n")
}

// wrapped indents every further line, so that none can pass for a row, and
// the rest of a long cell still more, so that it cannot pass for another cell.
// Where the last column is cramped, such lines run below the others, after a bar.
func (t *Table) wrapped(cells []Cell, owed, indent int) {
	const cramped = 44
	room := max(1, t.width-indent)
	margin := strings.Repeat(" ", indent)
	below := t.width > 0 && room < cramped && t.widths[0]+2*len(gutter) < indent
	if below {
		margin = strings.Repeat(" ", t.widths[0]) + gutter + "│ "
	}
	for i, cell := range cells {
		text := clean(cell.Text)
		fits := t.width == 0 || displaywidth.String(text) <= room
		lines := []string{text}
		if !fits && cell.OneLine {
			lines[0] = displaywidth.TruncateString(text, room, ellipsis)
		} else if !fits {
			lines = term.Wrapper{Width: max(1, t.width-displaywidth.String(margin+hang))}.Lines(text)
		}
		for j, line := range lines {
			switch {
			case line == "":
			case i+j == 0 && (fits || cell.OneLine || !below):
				t.put(owed, cell.Style, line)
			default:
				t.put(0, "", "\n"+margin+hang[:len(hang)*min(j, 1)])
				t.put(0, cell.Style, line)
			}
		}
	}
}

// Rule writes a remark across the table, between two rows.
func (t *Table) Rule(cell Cell) {
	lead := "── "
	for _, line := range (term.Wrapper{Width: max(t.width-3, min(t.width, 1))}).Lines(clean(cell.Text)) {
		t.put(0, cell.Style, lead+line)
		t.put(0, "", "\n")
		lead = "   "
	}
}

func (t *Table) put(spaces int, style term.Style, text string) {
	if style != "" {
		text = t.painter.Paint(style, text)
	}
	_, _ = t.out.WriteString(strings.Repeat(" ", spaces) + text) // Flush reports the error
}

// Err returns the first write error so far.
func (t *Table) Err() error {
	_, err := t.out.Write(nil)
	return err
}

// Flush writes what is buffered, and reports the first write error.
func (t *Table) Flush() error { return t.out.Flush() }
