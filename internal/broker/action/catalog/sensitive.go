package catalog

import (
	"fmt"
	"maps"
	"slices"
)

// ByLength stands for a value of which only the size is kept.
func ByLength(size int) string { return fmt.Sprintf("[%d bytes]", size) }

// hidden is what the journal has in place of a value.
func hidden(value any) string {
	if text, ok := value.(string); ok {
		return ByLength(len(text))
	}
	return ByLength(len(Encode(value)))
}

// shown returns the arguments as they are journalled. If any is sensitive, an
// unknown one is hidden too, since it may be that one misspelt.
func (v values) shown() map[string]any {
	guarded := slices.ContainsFunc(slices.Collect(maps.Values(v.args)), func(a *argument) bool { return a.sensitive })
	shown := make(map[string]any, len(v.given))
	for name, value := range v.given {
		if arg := v.args[name]; arg == nil && guarded || arg != nil && arg.sensitive {
			value = hidden(value)
		}
		shown[name] = value
	}
	return shown
}

// sensitive returns every text inside the sensitive arguments.
func (v values) sensitive() []string {
	var texts []string
	for name, arg := range v.args {
		if arg.sensitive {
			texts = appendTexts(texts, v.given[name])
		}
	}
	return texts
}

func appendTexts(texts []string, value any) []string {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case map[string]any:
		for _, item := range value {
			texts = appendTexts(texts, item)
		}
	case bool, nil:
	default:
		text, _ := scalarText(value)
		texts = append(texts, text)
	}
	return texts
}
