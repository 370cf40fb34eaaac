package term

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestWrapper(t *testing.T) {
	for _, c := range []struct {
		wrapper    Wrapper
		text, want string
	}{
		{Wrapper{}, "any width at all", "any width at all"},
		{Wrapper{Width: 9}, "", ""},
		{Wrapper{Width: 9}, "one two three", "one two|three"},
		{Wrapper{Width: 9}, "a longerthanaline", "a longert|hanaline"},
		{Wrapper{Width: 9, Break: AtSpaces}, "a longerthanaline", "a|longertha|naline"},
		{Wrapper{Width: 9, Break: Anywhere}, "one two   three", "one two  | three"},
		{Wrapper{Width: 9, Break: BetweenWords, Hang: " "}, "an longerthanaline  b", "an| longerthanaline| b"},
		{Wrapper{Width: 4}, "界界界e\u0301éé", "界界|界e\u0301é|é"},
		{Wrapper{Width: 4, Cautious: true}, "éée\u0301é", "éé|e\u0301|é"},
		{Wrapper{Width: 1}, "界界", "界|界"},
	} {
		if got := strings.Join(c.wrapper.Lines(c.text), "|"); got != c.want {
			t.Errorf("%+v gave %q, want %q", c.wrapper, got, c.want)
		}
	}
}

func TestWrappingLosesNothingButSpaces(t *testing.T) {
	parts := []string{" ", "    ", "a", "word", "'a b'", "'", "界", "e\u0301", strings.Repeat("x", 30)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		text := ""
		for range random.IntN(12) {
			text += parts[random.IntN(len(parts))]
		}
		w := Wrapper{Width: 4 + random.IntN(20), Break: Break(random.IntN(4)), Cautious: random.IntN(2) == 0}
		lines := w.Lines(text)
		got := strings.Join(lines, "")
		if strings.ReplaceAll(got, " ", "") != strings.ReplaceAll(text, " ", "") || w.Break == Anywhere && got != text {
			t.Fatalf("%+v made %q of %q", w, lines, text)
		}
		for _, line := range lines {
			if w.Break != BetweenWords && measure.String(line) > w.Width {
				t.Fatalf("%+v made %q, which is too wide", w, line)
			}
		}
	}
}
