package action

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/redact"
)

// maxDepth bounds the work on a deeply nested value, which is measured once
// for each level.
const maxDepth = 16

// fit returns as much of a JSON value as takes at most limit bytes, and whether
// anything was left out. Lists lose their ends, and objects their largest fields.
func fit(value any, limit int) (fitted any, cut bool) {
	value, cut = prune(value, catalog.MaxResultNesting)
	if size(value) <= limit {
		return value, cut
	}
	fitted, _ = shrink(value, limit, maxDepth)
	return fitted, true
}

// prune changes, in place, what would make a client reject the whole result.
// Lists and objects below depth become an ellipsis, and numbers beyond the
// range of a float become strings.
func prune(value any, depth int) (pruned any, cut bool) {
	if number, ok := value.(json.Number); ok {
		if _, err := number.Float64(); err != nil {
			return string(number), false
		}
	}
	below := func(inner any) any {
		inner, cutInner := prune(inner, depth-1)
		cut = cut || cutInner
		return inner
	}
	list, isList := value.([]any)
	object, isObject := value.(map[string]any)
	if depth == 0 && (isList || isObject) {
		return "…", true
	}
	for i, item := range list {
		list[i] = below(item)
	}
	for key, field := range object {
		object[key] = below(field)
	}
	return value, cut
}

func size(value any) int { return len(catalog.Encode(value)) }

// shrink cuts a value that is too large, and reports whether any of it is left.
func shrink(value any, room, depth int) (any, bool) {
	const brackets = 2
	room -= brackets
	if room <= 0 || depth == 0 {
		return nil, false
	}
	switch value := value.(type) {
	case string:
		for keep := room; keep > len("…"); keep /= 2 {
			if short := redact.Shorten(value, keep); size(short) <= room+brackets {
				return short, true
			}
		}
	case []any:
		return shrinkList(value, room, depth), true
	case map[string]any:
		return shrinkObject(value, room, depth), true
	}
	return nil, false
}

func shrinkList(list []any, room, depth int) []any {
	for i, item := range list {
		need := size(item) + len(",")
		if need <= room {
			room -= need
			continue
		}
		if i == 0 {
			if part, ok := shrink(item, room, depth-1); ok {
				return []any{part}
			}
		}
		return list[:i]
	}
	return list
}

func shrinkObject(object map[string]any, room, depth int) map[string]any {
	sizes := make(map[string]int, len(object))
	for key, field := range object {
		sizes[key] = size(field)
	}
	keys := slices.SortedFunc(maps.Keys(object), func(a, b string) int {
		return cmp.Or(cmp.Compare(sizes[a], sizes[b]), cmp.Compare(a, b))
	})
	kept := map[string]any{}
	for _, key := range keys {
		room -= size(key) + len(":,")
		if sizes[key] > room {
			if part, ok := shrink(object[key], room, depth-1); ok {
				kept[key] = part
			}
			break
		}
		kept[key] = object[key]
		room -= sizes[key]
	}
	return kept
}
