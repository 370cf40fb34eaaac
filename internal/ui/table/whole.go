package table

import (
	"fmt"
	"io"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/pkg/twwidth"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// Print writes a table of at most width columns, or of any width if that is 0.
func Print(w io.Writer, width int, columns []Column, rows [][]Cell) error {
	twwidth.SetEastAsian(false) // whatever the locale, as in a Table
	t := New(w, width, term.PainterFor(w), columns)
	for _, row := range rows {
		for i, cell := range row {
			t.widths[i] = max(t.widths[i], twwidth.Width(cleanWhole(cell.Text)))
		}
	}
	titles := t.layOut()
	var aligns tw.Alignment
	for i, column := range columns {
		if t.widths[i] > 0 && column.Right {
			aligns = append(aligns, tw.AlignRight)
		} else if t.widths[i] > 0 {
			aligns = append(aligns, tw.AlignLeft)
		}
	}
	lines := [][]string{t.fitted(titles)}
	for _, row := range rows {
		lines = append(lines, t.fitted(row))
	}
	return align(w, aligns, lines)
}

// A Field is a label and what it stands for.
type Field struct {
	Label string
	Lines []string
}

// PrintFields writes an indented table of labels and their lines, and leaves out
// those that are empty. It wraps a long line, and cuts nothing off.
func PrintFields(w io.Writer, width int, fields []Field) error {
	const indent = "  "
	labelWidth := 0
	for _, f := range fields {
		labelWidth = max(labelWidth, len(indent+f.Label))
	}
	wrapper := term.Wrapper{Break: term.BetweenWords}
	if width > 0 {
		wrapper.Width = max(1, width-labelWidth-len(gutter))
	}
	var rows [][]string
	for _, f := range fields {
		// Padded here, so that tables with the same labels line up with each other.
		label := term.PainterFor(w).Paint(term.Dim, fmt.Sprintf("%-*s", labelWidth, indent+f.Label))
		for _, line := range f.Lines {
			if line != "" {
				rows = append(rows, []string{label, strings.Join(wrapper.Lines(safetext.Line(line)), "\n")})
				label = ""
			}
		}
	}
	return align(w, tw.Alignment{tw.AlignLeft, tw.AlignLeft}, rows)
}

// fitted returns the cells that are shown: escaped, cut or wrapped to their
// columns, and painted.
func (t *Table) fitted(row []Cell) []string {
	var shown []string
	for i, cell := range row {
		if t.widths[i] == 0 {
			continue
		}
		lines := []string{cleanWhole(cell.Text)}
		room := t.widths[i]
		if t.width > 0 && t.columns[i].Wrap && room > len(hang) && twwidth.Width(lines[0]) > room {
			room -= len(hang)
			lines = term.Wrapper{Width: room}.Lines(lines[0])
		}
		for j, line := range lines {
			if t.width > 0 && twwidth.Width(line) > room {
				lines[j] = twwidth.Truncate(line, room, ellipsis)
			}
			if cell.Style != "" && line != "" {
				lines[j] = t.painter.Paint(cell.Style, lines[j])
			}
		}
		shown = append(shown, strings.Join(lines, "\n"+hang))
	}
	return shown
}

// cleanWhole also drops the selector that makes a symbol a wide emoji. tablewriter
// measures rune by rune, so a cell full of those would push a row past the edge.
func cleanWhole(text string) string { return clean(strings.ReplaceAll(text, "\ufe0f", "")) }

// align lines up text that is already safe, with no borders.
func align(w io.Writer, aligns tw.Alignment, rows [][]string) error {
	var text strings.Builder
	writer := tablewriter.NewTable(&text,
		tablewriter.WithRendition(tw.Rendition{Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone}}),
		tablewriter.WithPadding(tw.Padding{Right: gutter, Overwrite: true}),
		tablewriter.WithRowAlignmentConfig(tw.CellAlignment{PerColumn: aligns}),
		tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithTrimSpace(tw.Off),
	)
	if err := writer.Bulk(rows); err != nil {
		return err
	}
	if err := writer.Render(); err != nil {
		return err
	}
	for line := range strings.Lines(text.String()) {
		if _, err := io.WriteString(w, strings.TrimRight(line, " \n")+"\n"); err != nil {
			return err
		}
	}
	return nil
}
