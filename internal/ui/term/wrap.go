package term

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"
)

// A Break says where a line may end.
type Break int

// The breaks.
const (
	// Compact is like AtSpaces, but splits a word rather than leave most of a line empty.
	Compact Break = iota
	// AtSpaces drops the space at a break, and splits only a word that is longer than a line.
	AtSpaces
	// Anywhere fills each line and drops nothing, not even a space.
	Anywhere
	// BetweenWords keeps a path or a quoted command whole, even past the edge, so that it can be copied.
	BetweenWords
)

// A Wrapper breaks a line of safe text into lines that fit.
type Wrapper struct {
	Width int // 0 for any
	Break Break
	// Hang is the spaces that go before every line but the first.
	Hang string
	// Cautious counts anything but ASCII as two columns. Terminals disagree
	// about such text, and a line that overflows may hide its end.
	Cautious bool
}

var (
	// Colours take no room.
	measure = displaywidth.Options{ControlSequences: true}
	word    = regexp.MustCompile(`^\s*(?:'[^']{1,50}'\S*|\S+)`)
)

// Lines returns at least one line.
func (w Wrapper) Lines(text string) (lines []string) {
	for lead := ""; len(lines) == 0 || text != ""; lead = w.Hang {
		end, next := w.cut(lead, text)
		lines = append(lines, lead+text[:end])
		text = text[next:]
	}
	return lines
}

// cut returns where the first line of text ends, and where the next begins.
func (w Wrapper) cut(lead, text string) (end, next int) {
	fits := len(text)
	if w.Width > 0 {
		fits = w.fit(text, w.Width-len(lead))
	}
	if fits == len(text) {
		return fits, fits
	}
	switch w.Break {
	case Compact, AtSpaces:
		if space := strings.LastIndexByte(text[:fits+1], ' '); space > fits/3 || space > 0 && w.Break == AtSpaces {
			return space, space + 1
		}
	case BetweenWords:
		for {
			size := len(word.FindString(text[end:]))
			// A break within the hang would gain no room.
			if size == 0 || end+size > fits && measure.String(lead+text[:end]) > len(w.Hang) {
				break
			}
			end += size
		}
		return end, len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
	}
	return fits, fits
}

// fit returns how many bytes of text fit in room. It takes at least one character.
func (w Wrapper) fit(text string, room int) (end int) {
	for g := measure.StringGraphemes(text); end < len(text); {
		var size, columns int
		if w.Cautious {
			_, size = utf8.DecodeRuneInString(text[end:])
			columns = min(size, 2)
		} else {
			g.Next()
			size, columns = len(g.Value()), g.Width()
		}
		if room -= columns; room < 0 && end > 0 {
			break
		}
		end += size
	}
	return end
}
