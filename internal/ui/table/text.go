package table

import (
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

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

// Wrap breaks a line of safe text into lines of at most width columns, at
// spaces where it can. A width of 0 leaves it whole.
func Wrap(text string, width int) (lines []string) {
	for width > 0 {
		end, used := 0, 0
		for g := displaywidth.StringGraphemes(text); g.Next(); end += len(g.Value()) {
			if used += g.Width(); used > width && end > 0 {
				break
			}
		}
		if end == len(text) {
			break
		}
		next := end
		if space := strings.LastIndexByte(text[:end+1], ' '); space > end/3 {
			end, next = space, space+1
		}
		lines, text = append(lines, text[:end]), text[next:]
	}
	if text != "" {
		lines = append(lines, text)
	}
	return lines
}
