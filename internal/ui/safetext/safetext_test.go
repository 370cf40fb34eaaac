package safetext

import "testing"

func TestLine(t *testing.T) {
	for in, want := range map[string]string{
		"plain, naïve, 日本語":  "plain, naïve, 日本語",
		"a\nb\r\tc":          `a\nb\r\tc`,
		"\x1b[2J\x7f":        `\x1b[2J\x7f`,
		"\u009b31m":          `\u009b31m`,
		"\u202egnp\u2066":    `\u202egnp\u2066`,
		"a\u200bb\u2028":     `a\u200bb\u2028`,
		"\xff\xc3":           `\xff\xc3`,
		"\u3164\U000e0041":   `\u3164\U000e0041`,
		"hidden\U000e0100in": `hidden\U000e0100in`,
	} {
		if got := Line(in); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestLinesKeepsOnlyNewlines(t *testing.T) {
	if got, want := Lines("a\r\nb"), "a\\r\nb"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
