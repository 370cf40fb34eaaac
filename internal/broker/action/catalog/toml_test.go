package catalog

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// go-toml's own decoder is the reference.
func FuzzReadTOML(f *testing.F) {
	for _, text := range []string{
		"a = 1\nb.c = [1.5, 0x1f, true, 'x', \"\", [], {}, {d.e = 2}]\n\"f.g\" = 1979-05-27T07:32:00Z\nh = 07:32:00\ni = nan\n",
		"[a.b]\n[a]\nc = 1\n[a.d]", "[[a]]\nb = 1\n[a.c]\n[[a]]\nb = 2\n[a.c]\n[[a.d]]", "a.b = 1\n[a.c]\nd = \"\"\"\nx\"\"\"",
		"a = 1\na = 2", "a = {b = 1, b = 2}", "a = {}\na.b = 1", "a = {b.c = 1}\n[a.b.d]", "a = []\n[[a]]", "a.b = 1\n[a]",
		"[a]\n[a]", "[a]\n[[a]]", "[[a]]\n[a]", "[a.b]\n[[a]]", "[a.b.c]\n[a]\nb.d = 1", "a = 1__0", "a = 9223372036854775808", "a = 1979-13-01",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := map[string]any{}
		wantErr := toml.Unmarshal([]byte(text), &want)
		got, err := readTOML(text)
		switch {
		case err != nil && strings.Contains(err.Error(), errTooDeep.Error()):
		case (err == nil) != (wantErr == nil):
			t.Errorf("got %v, want %v", err, wantErr)
		case err == nil && fmt.Sprintf("%#v", got.value()) != fmt.Sprintf("%#v", want):
			t.Errorf("got %#v, want %#v", got.value(), want)
		}
	})
}

func TestASyntaxErrorHasItsLine(t *testing.T) {
	for _, mistake := range []string{"a = 2", "b = ", "b = \"x", "b = 1979-13-01", "[a]", "b = 1 2", "b" + strings.Repeat(".b", maxNesting) + " = 1"} {
		_, err := readTOML("a = 1\n\n" + mistake + "\nz = 1\n")
		if problems, _ := errors.AsType[Problems](err); len(problems) != 1 || problems[0].Line != 3 {
			t.Errorf("%s: got %v", mistake, err)
		}
	}
}

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"timeout": "timeout", "TimeOut": "timeout", "timeuot": "timeout", "tmeuot": "timeout", "ttimeoutt": "timeout",
		"tiemoux": "timeout", "txmxoxt": "", "ulr": "url", "uxx": "", "": "",
	} {
		if got := Nearest(word, []string{"url", "timeout"}); got != want {
			t.Errorf("%q is taken for %q, want %q", word, got, want)
		}
	}
}
