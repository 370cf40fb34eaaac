package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// A setting is a table, a list or a value of a TOML file, with the line where it
// first appears. The tree is built here, on go-toml's parser, because go-toml's
// decoder keeps no lines and compares each key with all before it.
type setting struct {
	line   int
	depth  int
	origin origin
	// inner has a table's keys, or a list's indexes.
	inner  map[string]*setting
	isList bool
	scalar any
}

// An origin is how a setting was written, which decides what may add to it.
type origin int

const (
	asValue     origin = iota // after "=", and so complete
	byDottedKey               // the a of a.b = 1
	byDeeper                  // the a of [a.b]
	byHeading                 // [a]
	byListing                 // [[a]]
)

// lineOf returns the line of a setting, or else of the nearest table around it.
func (s *setting) lineOf(p Path) int {
	for _, key := range p {
		if s.inner[key] == nil {
			break
		}
		s = s.inner[key]
	}
	return s.line
}

// value returns what toml.Unmarshal would.
func (s *setting) value() any {
	switch {
	case s.scalar != nil:
		return s.scalar
	case s.isList:
		list := make([]any, len(s.inner))
		for i := range list {
			list[i] = s.inner[strconv.Itoa(i)].value()
		}
		return list
	}
	table := make(map[string]any, len(s.inner))
	for key, inner := range s.inner {
		table[key] = inner.value()
	}
	return table
}

var errTooDeep = fmt.Errorf("tables and lists are nested more than %d deep", maxNesting)

type tomlReader struct {
	parser unstable.Parser
	breaks []int // the offsets of the line ends
	line   int   // of what is being read
}

// readTOML returns the top table. The error is [Problems].
func readTOML(text string) (*setting, error) {
	r := &tomlReader{line: 1}
	for at := range len(text) {
		if text[at] == '\n' {
			r.breaks = append(r.breaks, at)
		}
	}
	r.parser.Reset([]byte(text))
	top := &setting{line: 1}
	if err := r.read(top); err != nil {
		return nil, Problems{syntaxProblem(text, r.line, err)}
	}
	return top, nil
}

func (r *tomlReader) read(top *setting) (err error) {
	section := top
	for err == nil && r.parser.NextExpression() {
		if node := r.parser.Expression(); node.Kind == unstable.KeyValue {
			err = r.keyValue(section, node)
		} else {
			section, err = r.heading(top, node)
		}
	}
	if err != nil {
		return err
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](r.parser.Error()); ok {
		// The highlight is the tail of the same array as the text.
		r.moveTo(cap(r.parser.Data()) - cap(syntax.Highlight))
	}
	return r.parser.Error()
}

func (r *tomlReader) moveTo(offset int) {
	before, _ := slices.BinarySearch(r.breaks, offset)
	r.line = before + 1
}

func (r *tomlReader) name(key *unstable.Node) string {
	r.moveTo(int(key.Raw.Offset))
	return string(key.Data)
}

func (r *tomlReader) add(to *setting, name string, origin origin) (*setting, error) {
	if to.depth == maxNesting {
		return nil, errTooDeep
	}
	if to.inner == nil {
		to.inner = map[string]*setting{}
	}
	to.inner[name] = &setting{line: r.line, depth: to.depth + 1, origin: origin, isList: origin == byListing}
	return to.inner[name], nil
}

// heading returns the table that a [heading] or a [[heading]] opens.
func (r *tomlReader) heading(table *setting, node *unstable.Node) (_ *setting, err error) {
	for keys := node.Key(); err == nil && keys.Next(); {
		name := r.name(keys.Node())
		switch found := table.inner[name]; {
		case keys.IsLast():
			return r.open(table, name, node.Kind == unstable.ArrayTable)
		case found == nil:
			table, err = r.add(table, name, byDeeper)
		case found.origin == asValue:
			err = fmt.Errorf("key %s already exists as a value", name)
		case found.origin == byListing:
			table = found.inner[strconv.Itoa(len(found.inner)-1)]
		default:
			table = found
		}
	}
	return nil, err
}

func (r *tomlReader) open(table *setting, name string, asItem bool) (_ *setting, err error) {
	found := table.inner[name]
	switch {
	case found == nil && !asItem:
		return r.add(table, name, byHeading)
	case found == nil:
		if found, err = r.add(table, name, byListing); err != nil {
			return nil, err
		}
	case found.origin == byDeeper && !asItem:
		found.origin = byHeading
		return found, nil
	case found.origin != byListing || !asItem:
		return nil, fmt.Errorf("table %s already exists", name)
	}
	return r.add(found, strconv.Itoa(len(found.inner)), byHeading)
}

func (r *tomlReader) keyValue(table *setting, node *unstable.Node) (err error) {
	for keys := node.Key(); err == nil && keys.Next(); {
		name := r.name(keys.Node())
		switch found := table.inner[name]; {
		case found == nil && keys.IsLast():
			return r.addValue(table, name, node.Value())
		case found == nil:
			table, err = r.add(table, name, byDottedKey)
		case found.origin != byDottedKey || keys.IsLast():
			err = fmt.Errorf("key %s is already defined", name)
		default:
			table = found
		}
	}
	return err
}

func (r *tomlReader) addValue(to *setting, name string, node *unstable.Node) error {
	s, err := r.add(to, name, asValue)
	if err != nil {
		return err
	}
	if node.Kind != unstable.Array && node.Kind != unstable.InlineTable {
		s.scalar, err = scalar(node)
		return err
	}
	s.isList = node.Kind == unstable.Array
	for children := node.Children(); err == nil && children.Next(); {
		child := children.Node()
		if !s.isList {
			err = r.keyValue(s, child)
			continue
		}
		if child.Raw.Length > 0 {
			r.moveTo(int(child.Raw.Offset))
		}
		err = r.addValue(s, strconv.Itoa(len(s.inner)), child)
	}
	return err
}

// scalar leaves the spellings of numbers and dates to go-toml.
func scalar(node *unstable.Node) (any, error) {
	if node.Kind == unstable.String {
		return string(node.Data), nil
	}
	var one map[string]any
	err := toml.Unmarshal(slices.Concat([]byte("v="), node.Data), &one)
	return one["v"], err
}

func syntaxProblem(text string, line int, err error) Problem {
	if errors.Is(err, errTooDeep) {
		return Problem{Line: line, Message: err.Error(), Suggestion: "flatten them"}
	}
	problem := Problem{Line: line, Message: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: "), Suggestion: "check the quotes, brackets and commas here"}
	all := strings.Split(text, "\n")
	switch line := all[min(max(problem.Line, 1), len(all))-1]; {
	case strings.Contains(problem.Message, "already"):
		problem.Suggestion = "keep one of the two, or rename one"
	case strings.Contains(problem.Message, "escape"):
		problem.Suggestion = `put text with backslashes in single quotes, as in '^\d+$'`
	case strings.ContainsAny(line, "“”‘’"):
		problem.Suggestion = "use straight quotes"
	case strings.Contains(line, "\u00a0"):
		problem.Message, problem.Suggestion = "not valid TOML: a no-break space", "replace each no-break space with an ordinary one"
	case strings.HasPrefix(line, "```"):
		problem.Suggestion = "remove the Markdown fence"
	case !strings.ContainsAny(line, `"'[{`):
		problem.Suggestion = `write key = "value", with text in quotes`
	}
	return problem
}
