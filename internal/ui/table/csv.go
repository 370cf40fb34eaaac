package table

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// A CSV writes records of one line each, in which no field is a formula.
type CSV struct {
	out    *csv.Writer
	fields []string
}

// NewCSV returns a writer to w.
func NewCSV(w io.Writer) *CSV { return &CSV{out: csv.NewWriter(w)} }

// Write writes one record.
func (c *CSV) Write(fields []string) error {
	c.fields = c.fields[:0]
	for _, field := range fields {
		c.fields = append(c.fields, defuse(safetext.Line(field)))
	}
	return c.out.Write(c.fields)
}

// Flush writes what is buffered.
func (c *CSV) Flush() error {
	c.out.Flush()
	return c.out.Error()
}

// formulaStarts holds the full-width forms too, which spreadsheets in East
// Asian locales accept.
const formulaStarts = "=+-@＝＋－＠"

// defuse puts an apostrophe where a spreadsheet could see a formula begin: at
// the start, and after a semicolon, which separates cells in many locales.
func defuse(field string) string {
	if !strings.ContainsAny(field, formulaStarts) {
		return field
	}
	if _, err := strconv.ParseInt(field, 10, 64); err == nil {
		return field
	}
	parts := strings.Split(field, ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), formulaStarts) == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
