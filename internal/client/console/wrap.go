package console

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/bidi"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// maxMarks is how many combining marks may follow a letter. A tall stack of
// them paints over the lines around it.
const maxMarks = 3

// inert returns hostile text in a form that shows left to right, in its own
// place. It also spells out right-to-left letters: a terminal that lays those
// out moves the digits and punctuation next to them.
func inert(text string) string {
	var b strings.Builder
	marks := 0
	for _, r := range safetext.Line(text) {
		if marks++; !unicode.IsMark(r) {
			marks = 0
		}
		properties, _ := bidi.LookupRune(r)
		if class := properties.Class(); marks > maxMarks || class == bidi.R || class == bidi.AL || class == bidi.AN {
			b.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// columns errs on the wide side, since terminals disagree about anything but
// ASCII, and a line that overflows would hide its end.
func columns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	return 2
}

// fit splits off as much of text as fits in width, and at least one character.
func fit(text string, width int) (head, rest string) {
	for i, r := range text {
		if width -= columns(r); width < 0 && i > 0 {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// wrapData breaks text into lines, and drops nothing, not even a space.
func wrapData(text string, width int) []string {
	var lines []string
	for len(lines) == 0 || text != "" {
		var line string
		line, text = fit(text, width)
		lines = append(lines, line)
	}
	return lines
}

// wrapProse breaks the console's own sentences at spaces.
func wrapProse(text string, width int) []string {
	var lines []string
	for len(lines) == 0 || text != "" {
		line, rest := fit(text, width)
		if space := strings.LastIndexByte(line, ' '); rest != "" && rest[0] != ' ' && space > 0 {
			line = line[:space]
		}
		lines, text = append(lines, strings.TrimRight(line, " ")), strings.TrimLeft(text[len(line):], " ")
	}
	return lines
}
