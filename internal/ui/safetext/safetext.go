// Package safetext makes hostile text safe to show to a person.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s with every character that could move the cursor, break the
// line, reorder text or hide spelled out as an escape, such as \n or \u202e.
func Line(s string) string { return escape(s, false) }

// Lines is like [Line], but keeps line breaks. Use it only where a forged line
// cannot mislead.
func Lines(s string) string { return escape(s, true) }

// IsSafe reports whether r shows as itself.
func IsSafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r >= ' ' && r != 0x7f
	}
	return unicode.IsPrint(r) && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func escape(s string, keepNewlines bool) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || !IsSafe(r) }) {
		return s
	}
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case IsSafe(r) || r == '\n' && keepNewlines:
			b.WriteString(s[:size])
		default:
			quoted := fmt.Sprintf("%+q", r)
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return b.String()
}
