package view

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// writeFacts prints each fact whole, after its label. Further lines are
// indented, so that no value can pass for a fact.
func writeFacts(w io.Writer, facts Facts) error {
	out, painter, indent := bufio.NewWriter(w), term.PainterFor(w), 0
	for _, f := range facts {
		indent = max(indent, len(f.Label)+len(": "))
	}
	width := term.Width(w)
	if width > 0 {
		width = max(1, width-indent)
	}
	for _, f := range facts {
		lead := painter.Paint(term.Bold, f.Label+":") + strings.Repeat(" ", indent-len(f.Label)-1)
		for _, line := range valueLines(f) {
			for _, part := range (term.Wrapper{Width: width}).Lines(safetext.Line(line)) {
				fmt.Fprintln(out, lead+part)
				lead = strings.Repeat(" ", indent)
			}
		}
	}
	return out.Flush()
}

// valueLines lays JSON out, unless it is nested so deeply that the indentation
// would outgrow it.
func valueLines(f Fact) []string {
	const maxDepth = 24
	var laidOut bytes.Buffer
	isJSON := f.Label == "arguments" || f.Label == "response"
	if !isJSON || depth(f.Value) > maxDepth || json.Indent(&laidOut, []byte(f.Value), "", "  ") != nil {
		return []string{f.Value}
	}
	return strings.Split(laidOut.String(), "\n")
}

func depth(text string) (deepest int) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	for level := 0; ; deepest = max(deepest, level) {
		switch token, err := decoder.Token(); {
		case err != nil:
			return deepest
		case token == json.Delim('{') || token == json.Delim('['):
			level++
		case token == json.Delim('}') || token == json.Delim(']'):
			level--
		}
	}
}
