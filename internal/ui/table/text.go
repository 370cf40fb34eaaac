package table

import (
	"strings"
	"unicode/utf8"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const (
	ellipsis     = "…"
	maxCellBytes = 1000
)

// clean makes text safe and short. It also joins runs of spaces, with which a
// cell could imitate columns, or push text to the start of the next line.
func clean(text string) string {
	text = safetext.Line(Clip(text, maxCellBytes))
	for strings.Contains(text, gutter) {
		text = strings.ReplaceAll(text, gutter, " ")
	}
	return text
}

// Clip cuts text to about limit bytes, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + ellipsis
}
