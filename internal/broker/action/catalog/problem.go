package catalog

import (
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
		if d := distance(strings.ToLower(word), strings.ToLower(choice), least); d < least {
			best, least = choice, d
		}
	}
	return best
}

// distance counts the edits between two words, up to limit. A swap of neighbours is one.
func distance(a, b string, limit int) int {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || limit <= 1 {
		return min(len(a)+len(b), limit)
	}
	rest := min(distance(a[1:], b, limit-1), distance(a, b[1:], limit-1), distance(a[1:], b[1:], limit-1))
	if len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] {
		rest = min(rest, distance(a[2:], b[2:], limit-1))
	}
	return 1 + rest
}
