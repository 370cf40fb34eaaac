package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A Table is a TOML table under examination. Its getters report what is wrong
// and return a harmless value, so that one pass finds every mistake.
type Table struct {
	*compiler
	path Path
	// Values is the table as decoded JSON would be.
	Values map[string]any
}

// At returns the path of the table, or of something in it.
func (t Table) At(keys ...string) Path { return t.path.With(keys...) }

// Has reports whether a key is set.
func (t Table) Has(key string) bool {
	_, ok := t.Values[key]
	return ok
}

// Only reports each key that is not one of known.
func (t Table) Only(known ...string) {
	for _, key := range SortedKeys(t.Values) {
		if !slices.Contains(known, key) {
			t.Fail(t.At(key), Suggest(key, known), "unknown key")
			t.misspelt[t.At(Nearest(key, known)).id()] = true
		}
	}
}

// Need reports a missing key, unless a misspelling of it has been reported.
func (t Table) Need(key, example string) {
	if !t.Has(key) && !t.misspelt[t.At(key).id()] {
		t.Fail(t.path, "add "+key+" = "+example, "%s is missing", key)
	}
}

func get[T any](t Table, key, kind, example string, fallback T) T {
	if !t.Has(key) {
		return fallback
	}
	value, ok := t.Values[key].(T)
	if !ok {
		t.Fail(t.At(key), "write it like "+key+" = "+example, "must be %s", kind)
		return fallback
	}
	return value
}

// Text returns a string without stray spaces around it, and refuses an empty one.
func (t Table) Text(key string) string {
	value := strings.TrimSpace(get(t, key, "a string", `"…"`, ""))
	if _, isText := t.Values[key].(string); isText && value == "" {
		t.Fail(t.At(key), "give it a value, or remove it", "is empty")
	}
	return value
}

// Description returns the free text that any table may have.
func (t Table) Description() string {
	return strings.TrimSpace(get(t, "description", "a string", `"…"`, ""))
}

// Flag returns a boolean.
func (t Table) Flag(key string, fallback bool) bool {
	return get(t, key, "true or false, without quotes", "true", fallback)
}

// Table returns an inner table, which is empty if there is none.
func (t Table) Table(key string) Table {
	return Table{t.compiler, t.At(key), get[map[string]any](t, key, "a table", "{ name = … }", nil)}
}

// An Item is a string in a list.
type Item struct {
	At   Path
	Text string
}

// List returns a list of strings. One string stands for a list of one.
func (t Table) List(key string) []Item {
	if text, ok := t.Values[key].(string); ok {
		return []Item{{t.At(key), text}}
	}
	var items []Item
	for i, value := range get[[]any](t, key, "a list of strings", `["…", "…"]`, nil) {
		at := t.At(key, strconv.Itoa(i))
		if text, ok := value.(string); ok {
			items = append(items, Item{at, text})
		} else {
			t.Fail(at, "put it in quotes", "must be a string")
		}
	}
	return items
}

// Bytes returns a size from 1 to most.
func (t Table) Bytes(key string, fallback, most int) int {
	number := get(t, key, "a number of bytes", strconv.Itoa(fallback), json.Number(strconv.Itoa(fallback)))
	value, err := strconv.Atoi(string(number))
	if err != nil || value < 1 || value > most {
		t.Fail(t.At(key), fmt.Sprintf("use a whole number from 1 to %d", most), "%s is out of range", number)
		return fallback
	}
	return value
}

func (t Table) duration(key string, fallback, most time.Duration) time.Duration {
	text := get(t, key, "a duration in quotes", `"30s"`, fallback.String())
	value, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || value <= 0 || value > most {
		t.Fail(t.At(key), fmt.Sprintf(`use a duration such as "30s", up to %s`, most), "%q is not a time limit", text)
		return fallback
	}
	return value
}

// Choice returns one of choices, whatever its case in the file, or nothing.
func (t Table) Choice(key string, choices ...string) string {
	value := t.Text(key)
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		return choices[i]
	}
	if value != "" {
		t.Fail(t.At(key), Suggest(value, choices), "%q is not known", value)
	}
	return ""
}

// Settings returns the table for [Entry.Settings], with prefix before each key.
func (t Table) Settings(prefix string, except ...string) map[string]string {
	kept := maps.Clone(t.Values)
	for _, key := range except {
		delete(kept, key)
	}
	settings := map[string]string{}
	flatten(settings, prefix, kept)
	return settings
}

// flatten records every value under its dotted key. A key with unusual
// characters is quoted, so that two tables never flatten alike.
func flatten(into map[string]string, prefix string, values map[string]any) {
	for key, value := range values {
		if !validName.MatchString(key) {
			key = strconv.Quote(key)
		}
		if inner, ok := value.(map[string]any); ok && len(inner) > 0 {
			flatten(into, prefix+key+".", inner)
		} else {
			into[prefix+key] = string(Encode(value))
		}
	}
}
