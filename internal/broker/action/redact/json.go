package redact

import (
	"encoding/json"
	"maps"
	"slices"
)

// JSON returns a copy of a decoded JSON value with clean applied to each
// string, key and number. Working on decoded text leaves no escape to hide in.
func JSON(value any, clean func(string) string) any {
	switch value := value.(type) {
	case string:
		return clean(value)
	case json.Number:
		if cleaned := clean(string(value)); cleaned != string(value) {
			return cleaned
		}
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = JSON(item, clean)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		// In order, so that the same field wins when two keys become one.
		for _, key := range slices.Sorted(maps.Keys(value)) {
			object[clean(key)] = JSON(value[key], clean)
		}
		return object
	}
	return value
}
