package catalog

import (
	"regexp"
	"strings"
)

// placeholder matches {name}, and {{name}}, which stands for the text {name}.
// Other braces are ordinary text, so GraphQL and Go templates need no escapes.
var placeholder = regexp.MustCompile(`\{\{[A-Za-z_][\w-]*\}\}|\{[A-Za-z_][\w-]*\}`)

// A template is text with places for arguments.
type template []piece

// A piece is fixed text, or the name of an argument.
type piece struct{ text, arg string }

func parseTemplate(text string) template {
	var t template
	done := 0
	for _, match := range placeholder.FindAllStringIndex(text, -1) {
		if match[0] > done {
			t = append(t, piece{text: text[done:match[0]]})
		}
		if inner := text[match[0]+1 : match[1]-1]; inner[0] == '{' {
			t = append(t, piece{text: inner})
		} else {
			t = append(t, piece{arg: inner})
		}
		done = match[1]
	}
	if done < len(text) {
		t = append(t, piece{text: text[done:]})
	}
	return t
}

// only returns the argument that is the whole template, if one is.
func (t template) only() string {
	if len(t) == 1 {
		return t[0].arg
	}
	return ""
}

func (t template) isFixed() bool {
	for _, p := range t {
		if p.arg != "" {
			return false
		}
	}
	return true
}

func (t template) String() string {
	return t.fill(func(name string) string { return "{" + name + "}" })
}

func (t template) fill(value func(name string) string) string {
	var b strings.Builder
	for _, p := range t {
		if b.WriteString(p.text); p.arg != "" {
			b.WriteString(value(p.arg))
		}
	}
	return b.String()
}

// A place is what a part of a request can take.
type place int

const (
	oneValue  place = iota // a path segment or a command's argument: always there
	maybeText              // a header: left out with its argument
	repeated               // a query or form value: also once for each item of a list
	anyJSON
)

// template parses text, and checks that its arguments exist and fit the place.
func (c *compiler) template(at path, text string, args arguments, where place) template {
	t := parseTemplate(text)
	for _, p := range t {
		if p.arg == "" {
			continue
		}
		arg := args[p.arg]
		if arg == nil {
			suggestion := "declare it under args, or write {{" + p.arg + "}} for the text itself"
			if near := nearest(p.arg, sortedKeys(args)); near != "" {
				suggestion, args[near].used = "did you mean {"+near+"}?", true
			}
			c.fail(at, suggestion, "{%s} is not an argument", p.arg)
			continue
		}
		arg.used = true
		whole := t.only() != ""
		switch kind, _ := arg.schema["type"].(string); {
		case arg.optional && (where == oneValue || !whole):
			c.fail(at, "give it a default in place of optional", "{%s} cannot be left out here", p.arg)
		case kind == "object" && (where != anyJSON || !whole), kind == "array" && (where < repeated || !whole):
			c.fail(at, "use a string, a number or a boolean", "{%s} is an %s, which cannot go here", p.arg, kind)
		}
	}
	return t
}
