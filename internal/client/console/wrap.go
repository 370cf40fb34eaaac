package console

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/bidi"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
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

// wrap returns hostile text as inert lines that fit in width on any terminal.
func wrap(text string, width int, where term.Break) []string {
	return term.Wrapper{Width: width, Break: where, Cautious: true}.Lines(inert(text))
}
