package catalog

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A table is a TOML table under examination. Its getters report what is wrong
// and return a harmless value, so that one pass finds every mistake.
type table struct {
	*compiler
	path   path
	values map[string]any
}

func (t table) has(key string) bool {
	_, ok := t.values[key]
	return ok
}

// only reports each key that is not one of known.
func (t table) only(known ...string) {
	for _, key := range sortedKeys(t.values) {
		if !slices.Contains(known, key) {
			t.fail(t.path.with(key), Suggest(key, known), "unknown key")
			t.misspelt[t.path.with(nearest(key, known)).id()] = true
		}
	}
}

// need reports a missing key, unless a misspelling of it has been reported.
func (t table) need(key, example string) {
	if !t.has(key) && !t.misspelt[t.path.with(key).id()] {
		t.fail(t.path, "add "+key+" = "+example, "%s is missing", key)
	}
}

func get[T any](t table, key, kind, example string, fallback T) T {
	if !t.has(key) {
		return fallback
	}
	value, ok := t.values[key].(T)
	if !ok {
		t.fail(t.path.with(key), "write it like "+key+" = "+example, "must be %s", kind)
		return fallback
	}
	return value
}

// text returns a string without stray spaces around it, and refuses an empty one.
func (t table) text(key string) string {
	value := strings.TrimSpace(get(t, key, "a string", `"…"`, ""))
	if _, isText := t.values[key].(string); isText && value == "" {
		t.fail(t.path.with(key), "give it a value, or remove it", "is empty")
	}
	return value
}

func (t table) description() string {
	return strings.TrimSpace(get(t, "description", "a string", `"…"`, ""))
}

func (t table) flag(key string, fallback bool) bool {
	return get(t, key, "true or false, without quotes", "true", fallback)
}

func (t table) table(key string) table {
	return table{t.compiler, t.path.with(key), get[map[string]any](t, key, "a table", "{ name = … }", nil)}
}

// An item is a string in a list.
type item struct {
	path path
	text string
}

// list returns a list of strings. One string stands for a list of one.
func (t table) list(key string) []item {
	if text, ok := t.values[key].(string); ok {
		return []item{{t.path.with(key), text}}
	}
	var items []item
	for i, value := range get[[]any](t, key, "a list of strings", `["…", "…"]`, nil) {
		at := t.path.with(key, strconv.Itoa(i))
		if text, ok := value.(string); ok {
			items = append(items, item{at, text})
		} else {
			t.fail(at, "put it in quotes", "must be a string")
		}
	}
	return items
}

func (t table) bytes(key string, fallback, most int) int {
	number := get(t, key, "a number of bytes", strconv.Itoa(fallback), json.Number(strconv.Itoa(fallback)))
	value, err := strconv.Atoi(string(number))
	if err != nil || value < 1 || value > most {
		t.fail(t.path.with(key), fmt.Sprintf("use a whole number from 1 to %d", most), "%s is out of range", number)
		return fallback
	}
	return value
}

func (t table) duration(key string, fallback, most time.Duration) time.Duration {
	text := get(t, key, "a duration in quotes", `"30s"`, fallback.String())
	value, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil || value <= 0 || value > most {
		t.fail(t.path.with(key), fmt.Sprintf(`use a duration such as "30s", up to %s`, most), "%q is not a time limit", text)
		return fallback
	}
	return value
}

func (t table) choice(key string, choices ...string) string {
	value := t.text(key)
	if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, value) }); i >= 0 {
		return choices[i]
	}
	if value != "" {
		t.fail(t.path.with(key), Suggest(value, choices), "%q is not known", value)
	}
	return ""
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
