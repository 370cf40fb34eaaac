package table

import (
	"encoding/csv"
	"flag"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
	"pgregory.net/rapid"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

var columns = []Column{
	{Title: "N", Right: true}, {Title: "MARK", Optional: true}, {Title: "NAME", Shrink: 6},
	{Title: "EXTRA", Drop: 1}, {Title: "DETAIL", Shrink: 12, Wrap: true},
}

func cellsOf(rows [][]string) [][]Cell {
	cells := make([][]Cell, len(rows))
	for i, row := range rows {
		for _, text := range row {
			cells[i] = append(cells[i], Cell{Text: text})
		}
	}
	return cells
}

func render(t interface{ Fatal(...any) }, width int, rows ...[]string) string {
	var out strings.Builder
	table := New(&out, width, false, columns)
	cells := cellsOf(rows)
	for _, row := range cells {
		table.Measure(row)
	}
	table.Header()
	for _, row := range cells {
		table.Row(row)
	}
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLayout(t *testing.T) {
	rows := [][]string{{"7", "", "日本語の名前", "extra", "one two three four"}, {"12", "", "b", "", ""}}
	for width, want := range map[int]string{
		0:  " N  NAME          EXTRA  DETAIL\n 7  日本語の名前  extra  one two three four\n12  b\n",
		33: " N  NAME     EXTRA  DETAIL\n 7  日本語…  extra\n    │ one two three four\n12  b\n",
		24: " N  NAME    DETAIL\n 7  日本…\n    │ one two three\n    │   four\n12  b\n",
	} {
		if got := render(t, width, rows...); got != want {
			t.Errorf("at width %d:\n%s\nwant:\n%s", width, got, want)
		}
	}
}

func TestAnyTextFitsAndForgesNoRow(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	hostile := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.SampledFrom([]rune("a \n\r\t\x1b[\u202e\u009b語\u0903☺\ufe0f"))))
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.IntRange(24, 200).Draw(t, "width")
		row := []string{"1", "", hostile.Draw(t, "name"), "x", hostile.Draw(t, "detail")}
		for _, out := range []string{render(t, width, row), printed(width, row)} {
			for i, line := range strings.Split(strings.TrimSuffix(out, "\n"), "\n") {
				if displaywidth.String(line) > width || safetext.Line(line) != line || i > 1 && !strings.HasPrefix(line, "   ") {
					t.Fatalf("line %d is too wide, unsafe or not indented:\n%s", i, out)
				}
			}
		}
	})
}

func TestCSVRunsNoFormula(t *testing.T) {
	for field, want := range map[string]string{
		"=1+1": "'=1+1", "+cmd|x": "'+cmd|x", "-2+3": "'-2+3", "@SUM(A1)": "'@SUM(A1)", "  =1": "'  =1", "＝1": "'＝1",
		"a;=1+1": "a;'=1+1", `a;"=1`: `a;'"=1`, "\t=1": `\t=1`, "a\r\n=1": `a\r\n=1`, "a,=1": "a,=1",
		"-1": "-1", "2026-03-01": "2026-03-01", "\x1b[2J\u202e": `\x1b[2J\u202e`,
	} {
		var out strings.Builder
		w := NewCSV(&out)
		if err := w.Write([]string{field, "next"}); err != nil || w.Flush() != nil {
			t.Fatal(err)
		}
		got, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
		if err != nil || len(got) != 1 || got[0][0] != want || got[0][1] != "next" {
			t.Errorf("%q became %q (%v), want %q", field, got, err, want)
		}
	}
}
