package term

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Fold breaks the long lines of text between words if w is a terminal, and
// leaves them whole for a script. The later parts of a line are indented, under
// its last column if it has columns, so they cannot pass for lines of their own.
func Fold(w io.Writer, text string) string { return FoldTo(text, Width(w), "  ") }

// Sayf prints a line of text for a person, folded.
func Sayf(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Fold(w, fmt.Sprintf(format, args...)))
}

var (
	// A quoted command stays in one piece, like a path, so that it can be copied.
	unbreakable = regexp.MustCompile(` *(?:'[^']{1,50}'\S*|\S+)`)
	columnStart = regexp.MustCompile(`^.*  |^ *`)
	styling     = regexp.MustCompile("\x1b\\[[0-9;]*m")
)

func columns(text string) int { return utf8.RuneCountInString(styling.ReplaceAllString(text, "")) }

// FoldTo is [Fold] for a given width. It indents with hang where a line has no columns to go by.
func FoldTo(text string, width int, hang string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if width == 0 || columns(line) <= width {
			continue
		}
		indent := hang
		if start := columns(columnStart.FindString(line)); start > 0 && start <= width*3/5 {
			indent = strings.Repeat(" ", start)
		}
		var folded strings.Builder
		used := 0
		for _, word := range unbreakable.FindAllString(line, -1) {
			if used > len(indent) && used+columns(word) > width {
				folded.WriteString("\n")
				word, used = indent+strings.TrimLeft(word, " "), 0
			}
			folded.WriteString(word)
			used += columns(word)
		}
		lines[i] = folded.String()
	}
	return strings.Join(lines, "\n")
}
