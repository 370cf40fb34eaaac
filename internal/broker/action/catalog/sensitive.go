package catalog

import (
	"fmt"
	"maps"
	"slices"
)

// ByLength stands for a value of which only the size is kept.
func ByLength(size int) string { return fmt.Sprintf("[%d bytes]", size) }

// Hidden is what the journal has in place of a value.
func Hidden(value any) string {
	if text, ok := value.(string); ok {
		return ByLength(len(text))
	}
	return ByLength(len(Encode(value)))
}

// Shown returns the arguments as they are journalled. If any is sensitive, an
// unknown one is hidden too, since it may be that one misspelt.
func (v Values) Shown() map[string]any {
	guarded := slices.ContainsFunc(slices.Collect(maps.Values(v.Args)), func(a *Argument) bool { return a.Sensitive })
	shown := make(map[string]any, len(v.Given))
	for name, value := range v.Given {
		if arg := v.Args[name]; arg == nil && guarded || arg != nil && arg.Sensitive {
			value = Hidden(value)
		}
		shown[name] = value
	}
	return shown
}

// Sensitive returns every text inside the sensitive arguments.
func (v Values) Sensitive() []string {
	var texts []string
	for name, arg := range v.Args {
		if arg.Sensitive {
			texts = appendTexts(texts, v.Given[name])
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
		text, _ := ScalarText(value)
		texts = append(texts, text)
	}
	return texts
}
