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

// pick returns the chosen parts of a decoded JSON document, and whether the
// document is of a kind that has parts.
func (f fieldTree) pick(document any) (selected any, ok bool) {
	if inner, all := f["*"]; all && inner == nil {
		return document, true
	}
	selected = choose(document, []fieldTree{f})
	return selected, selected != nil || document == nil
}

// choose applies several trees at once, since "*" and a name can both match a
// key. It drops plain values where fields were expected.
func choose(value any, trees []fieldTree) any {
	switch value := value.(type) {
	case []any:
		list := []any{}
		for _, item := range value {
			if chosen := choose(item, trees); chosen != nil {
				list = append(list, chosen)
			}
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for key, inner := range value {
			if deeper, whole := under(key, trees); whole || inner == nil && deeper != nil {
				object[key] = inner
			} else if deeper != nil {
				if chosen := choose(inner, deeper); chosen != nil {
					object[key] = chosen
				}
			}
		}
		return object
	}
	return nil
}

func under(key string, trees []fieldTree) (deeper []fieldTree, whole bool) {
	for _, tree := range trees {
		for name, inner := range tree {
			if name != key && name != "*" {
				continue
			}
			if inner == nil {
				return nil, true
			}
			deeper = append(deeper, inner)
		}
	}
	return deeper, false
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
