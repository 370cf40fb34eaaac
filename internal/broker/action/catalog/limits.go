package catalog

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// These keep the work in step with the size of a file. A catalog that is in a
// vault already is not held to them, so that it goes on opening.
const (
	// maxPathBytes bounds a dotted name, which is repeated for all that is below it.
	maxPathBytes = 1024
	// maxSchemaParts bounds one argument: its validator compares each part with every other.
	maxSchemaParts = 1000
	// maxSchemas bounds all arguments together. Each takes 2 KiB, and can be written in 3 bytes.
	maxSchemas = 60_000
	// maxPatternSteps bounds all patterns together. [a-z]{1000} has 1,000 steps.
	maxPatternSteps = 1_000_000
)

// maxProblems is where a check stops. Each suggestion is a search of the file.
const maxProblems = 100

// tooManyProblems is the panic with which [compiler.Fail] ends a check.
type tooManyProblems struct{}

// longPath returns the start of a path that is over the limit, if there is one.
func (s *setting) longPath(at Path, room int) Path {
	for key, inner := range s.inner {
		if len(key) >= room {
			return at.With(key)
		}
		if long := inner.longPath(append(at, key), room-len(key)-1); long != nil {
			return long
		}
	}
	return nil
}

func checkPaths(top *setting) error {
	long := top.longPath(nil, maxPathBytes+1)
	if long == nil {
		return nil
	}
	return Problems{{
		Line: top.lineOf(long), Key: strings.ToValidUTF8(strings.Join(long, ".")[:60], "") + "…",
		Message: "the name has over 1,024 bytes, with those of its tables", Suggestion: "shorten it",
	}}
}

// checkSchemaCount takes the number of schemas in the argument that was just read.
func (t Table) checkSchemaCount(parts int) {
	switch {
	case t.stored:
	case parts > maxSchemaParts:
		t.Fail(t.path, "describe fewer fields or choices", "has more than %d schemas in it", maxSchemaParts)
	case t.schemas > maxSchemas:
		t.Fail(t.path, "describe fewer fields or choices", "the catalog has more than %d schemas", maxSchemas)
	}
}

// compilePattern compiles each pattern once, however many arguments have it.
func (c *compiler) compilePattern(pattern string) (jsonschema.Regexp, error) {
	if known := c.patterns[pattern]; known != nil {
		return known, nil
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	c.patterns[pattern] = compiled
	return compiled, nil
}

// affords charges a new pattern to the catalog's budget, without compiling it.
func (c *compiler) affords(pattern string) bool {
	if c.stored || c.patterns[pattern] != nil {
		return true
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return true // compiling it says why
	}
	c.patternSteps += steps(parsed)
	return c.patternSteps <= maxPatternSteps
}

func steps(r *syntax.Regexp) int {
	n := 1
	if r.Op == syntax.OpLiteral {
		n = len(r.Rune)
	}
	for _, sub := range r.Sub {
		n += steps(sub)
	}
	if r.Op == syntax.OpRepeat {
		n *= max(r.Min, r.Max, 1)
	}
	return n
}
