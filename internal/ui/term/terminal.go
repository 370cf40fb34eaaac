// Package term is what output to a terminal needs: colour, width, line wrapping and progress.
package term

import (
	"io"
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// Width returns the columns of the terminal w, or 0 if it is none.
func Width(w io.Writer) int {
	if f, ok := w.(*os.File); ok {
		if width, _, err := term.GetSize(int(f.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// A Style is an SGR parameter.
type Style string

// The styles that commands use.
const (
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "33"
)

// A Painter styles text if it is true, and leaves it alone otherwise.
type Painter bool

// PainterFor uses colour on a terminal, unless NO_COLOR is set.
func PainterFor(w io.Writer) Painter {
	return Painter(IsTerminal(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// Paint returns text in the given style.
func (p Painter) Paint(style Style, text string) string {
	if !p {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
