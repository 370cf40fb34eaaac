package catalog

import (
	"cmp"
	"fmt"
	"strings"
)

// A Problem is a mistake in a catalog.
type Problem struct {
	Line int `json:"line"`
	// Key is the dotted path of the setting.
	Key        string `json:"key,omitempty"`
	Message    string `json:"message"`
	Suggestion string `json:"suggestion"`
}

func (p Problem) String() string {
	if p.Key == "" {
		return p.Message + "; " + p.Suggestion
	}
	return p.Key + ": " + p.Message + "; " + p.Suggestion
}

// Problems is the error for a catalog with mistakes, in the order of their lines.
type Problems []Problem

func (ps Problems) Error() string {
	lines := []string{"the catalog has mistakes:"}
	for _, p := range ps {
		lines = append(lines, fmt.Sprintf("line %d: %s", p.Line, p))
	}
	return strings.Join(lines, "\n")
}

// Suggest names the choice that word was probably meant to be, or else lists them.
func Suggest(word string, choices []string) string {
	const mostListed = 24
	if near := Nearest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	if len(choices) == 0 {
		return "there are none"
	}
	if len(choices) > mostListed {
		return "use one of " + strings.Join(choices[:mostListed], ", ") + ", …"
	}
	return "use one of " + strings.Join(choices, ", ")
}

// Nearest returns the choice that word is a slip for, or nothing.
func Nearest(word string, choices []string) string {
	const longest = 80
	best, least := "", min(2, len(word)/3)+1
	for _, choice := range choices {
		if len(word) > longest || len(choice) > longest || max(len(word)-len(choice), len(choice)-len(word)) >= least {
			continue
		}
		if d := distance(strings.ToLower(word), strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	return best
}

// distance counts the edits between two words. A swap of neighbours is one.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			if i == 0 || j == 0 {
				rows[i][j] = i + j
				continue
			}
			differ := cmp.Compare(a[i-1], b[j-1]) & 1
			rows[i][j] = min(rows[i-1][j]+1, rows[i][j-1]+1, rows[i-1][j-1]+differ)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
			}
		}
	}
	return rows[len(a)][len(b)]
}
