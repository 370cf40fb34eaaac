package table

import (
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func printed(width int, rows ...[]string) string {
	var out strings.Builder
	must.Do(Print(&out, width, columns, cellsOf(rows)))
	return out.String()
}

func TestWholeTableLayout(t *testing.T) {
	rows := [][]string{{"7", "", "日本語の名前", "extra", "one two three four"}, {"12", "", "b", "", ""}}
	for width, want := range map[int]string{
		0:  " N  NAME          EXTRA  DETAIL\n 7  日本語の名前  extra  one two three four\n12  b\n",
		33: " N  NAME     EXTRA  DETAIL\n 7  日本語…  extra  one two\n                      three four\n12  b\n",
		24: " N  NAME   DETAIL\n 7  日本…  one two\n             three four\n12  b\n",
	} {
		if got := printed(width, rows...); got != want {
			t.Errorf("at width %d:\n%s\nwant:\n%s", width, got, want)
		}
	}
}

func TestFieldsAreEscapedAndWrapped(t *testing.T) {
	var out strings.Builder
	must.OK(t, PrintFields(&out, 24, []Field{{"a", []string{"one two three four", "\x1b[2J\n"}}, {"absent", []string{""}}, {"b", []string{"x"}}}))
	if want := "  a       one two three\n          four\n          \\x1b[2J\\n\n  b       x\n"; out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", &out, want)
	}
}
