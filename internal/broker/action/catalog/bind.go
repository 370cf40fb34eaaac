package catalog

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Errors of [Catalog.Bind]. Any other means that the arguments are not well formed.
var (
	ErrUnknownTool = errors.New("there is no such tool")
	ErrNotOffered  = errors.New("not in the catalog")
)

// A Call is one exact request, without its credential.
type Call struct {
	Entry *Entry

	URL     string
	Header  http.Header
	Body    []byte
	Command string

	// What may be shown and journalled: sensitive arguments appear by length only.
	ShownArgs        any
	ShownDestination string
	ShownCommand     string
	// Sensitive has the text of the sensitive arguments.
	Sensitive []string
}

// Exact is the same for two calls just if they send the same request.
func (c *Call) Exact() []byte {
	if c.Entry.SSH != nil {
		return Encode([]any{c.Entry.Destination, c.Command})
	}
	return Encode([]any{c.Entry.Method, c.URL, c.Header, c.Body})
}

// Bind checks a tool's arguments and puts them in their places. Even with an
// error there is a call, which shows as much as was understood.
func (c *Catalog) Bind(tool string, raw []byte) (*Call, error) {
	omitted := map[string]any{"(not kept)": ByLength(len(raw))}
	call := &Call{ShownArgs: omitted}
	bind, limit := c.bindExec, maxArgs
	switch entry := c.entries[tool]; {
	case entry != nil && entry.HTTP != nil:
		call.Entry, call.ShownDestination = entry, entry.Destination
		bind, limit = bindHTTP, entry.maxArgs
	case tool == ToolSSHDiagnose:
		bind, limit = c.bindDiagnose, defaultArgs
	case tool != ToolSSHExec:
		return call, ErrUnknownTool
	}
	if len(raw) > limit {
		return call, tooLarge(len(raw), limit)
	}
	given, err := decodeArguments(raw)
	if err != nil {
		return call, err
	}
	// Numbers such as 1e99 have been spelled out.
	size := max(len(raw), len(Encode(given)))
	if size > limit {
		return call, tooLarge(size, limit)
	}
	if err = bind(call, given); err != nil && size > defaultArgs {
		call.ShownArgs = omitted // a refusal needs no approval, so it must not fill the journal
	}
	return call, err
}

func tooLarge(size, limit int) error {
	return fmt.Errorf("the arguments take %d bytes, and the limit is %d", size, limit)
}

// values are checked arguments, with defaults filled in.
type values struct {
	args  arguments
	given map[string]any
}

// check validates what the agent gave, and names every argument that is wrong.
func (args arguments) check(given map[string]any) (values, error) {
	v := values{args, maps.Clone(given)}
	var wrong []string
	if unknown := unknownKeys(given, sortedKeys(args)...); unknown != nil {
		wrong = append(wrong, unknown.Error())
	}
	for _, name := range sortedKeys(args) {
		arg := args[name]
		fallback, hasDefault := arg.schema["default"]
		if value, ok := given[name]; ok {
			if err := arg.validate(value); err != nil {
				wrong = append(wrong, name+": "+err.Error())
			}
		} else if hasDefault {
			v.given[name] = fallback
		} else if !arg.optional {
			wrong = append(wrong, name+" is required")
		}
	}
	if len(wrong) > 0 {
		return v, errors.New(strings.Join(wrong, "; "))
	}
	return v, nil
}

func unknownKeys(given map[string]any, known ...string) error {
	unknown := slices.DeleteFunc(sortedKeys(given), func(key string) bool { return slices.Contains(known, key) })
	if len(unknown) == 0 {
		return nil
	}
	return fmt.Errorf("unknown arguments %q (%s)", unknown, Suggest(unknown[0], known))
}

// text spells an argument for a place that takes only text.
func (v values) text(name string) (string, error) {
	text, ok := scalarText(v.given[name])
	if !ok {
		return "", fmt.Errorf("%s must be a string, a number or a boolean", name)
	}
	return text, nil
}

// fill puts arguments into a template, each through encode.
func (v values) fill(t template, encode func(name, text string) (string, error)) (filled string, err error) {
	filled = t.fill(func(name string) string {
		text, failure := v.text(name)
		if failure == nil && encode != nil {
			text, failure = encode(name, text)
		}
		err = errors.Join(err, failure)
		return text
	})
	return filled, err
}

// omits reports whether a template is just an optional argument that was not given.
func (v values) omits(t template) bool {
	_, given := v.given[t.only()]
	return t.only() != "" && !given
}
