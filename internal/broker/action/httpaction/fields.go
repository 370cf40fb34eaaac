package httpaction

import (
	"regexp"
	"strings"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

// A fieldTree is the tree of what an action returns. A key with no fields under it
// stands for its whole value, and the key "*" for every key.
type fieldTree map[string]fieldTree

const fieldKeyPattern = `(?:[^.\[\]\\]|\\.)+`

var (
	fieldPath   = regexp.MustCompile(`^` + fieldKeyPattern + `(?:\[\])*(?:\.` + fieldKeyPattern + `(?:\[\])*)*$`)
	fieldKey    = regexp.MustCompile(fieldKeyPattern)
	fieldEscape = regexp.MustCompile(`\\(.)`)
)

// add parses a path such as "items[].user.login". The brackets are optional,
// since a list is always entered.
func (f fieldTree) add(text string) bool {
	text = strings.TrimPrefix(strings.TrimSpace(text), "[].")
	if !fieldPath.MatchString(text) {
		return false
	}
	keys := fieldKey.FindAllString(text, -1)
	for i, key := range keys {
		key = fieldEscape.ReplaceAllString(key, "$1")
		inner, seen := f[key]
		switch {
		case i == len(keys)-1:
			f[key] = nil
		case seen && inner == nil:
			return true
		case !seen:
			f[key] = fieldTree{}
		}
		f = f[key]
	}
	return true
}

// paths returns the fields as dotted paths.
func (f fieldTree) paths() []string {
	var all []string
	for _, key := range catalog.SortedKeys(f) {
		if f[key] == nil {
			all = append(all, key)
		}
		for _, inner := range f[key].paths() {
			all = append(all, key+"."+inner)
		}
	}
	return all
}
