package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"

	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// Limits, and their defaults.
const (
	maxFile    = 1 << 20
	maxNesting = 32
	maxEntries = 2000
	maxURL     = 128 << 10

	defaultTimeout, maxTimeout   = 30 * time.Second, 10 * time.Minute
	defaultArgs, maxArgs         = 32 << 10, 256 << 10
	defaultResult, maxResult     = 64 << 10, 256 << 10
	defaultResponse, maxResponse = 4 << 20, 16 << 20
)

// validName is what every MCP client accepts as the name of a tool.
var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_-]{0,63}$`)

// Load reads a catalog file and the CA files that it names. The error for a
// file with mistakes is [Problems].
func Load(catalogPath string) (Source, *Catalog, error) {
	text, err := file.ReadText(catalogPath, maxFile)
	if err != nil {
		return Source{}, nil, err
	}
	source := Source{Text: string(text)}
	catalog, err := compile(source.Text, func(name string) (string, error) {
		location := name
		if !filepath.IsAbs(name) {
			location = filepath.Join(filepath.Dir(catalogPath), name)
		}
		certificates, err := credential.ReadCertificates(location)
		if source.Files == nil {
			source.Files = map[string]string{}
		}
		source.Files[name] = certificates
		return certificates, err
	})
	return source, catalog, err
}

// Compile checks a stored catalog. The error for one with mistakes is [Problems].
func Compile(source Source) (*Catalog, error) {
	return compile(source.Text, func(name string) (string, error) {
		if source.Files[name] == "" {
			return "", fmt.Errorf("%s is not stored with the catalog", name)
		}
		return source.Files[name], nil
	})
}

type compiler struct {
	catalog  *Catalog
	lines    lines
	readCA   func(name string) (string, error)
	problems Problems
	// misspelt has the keys that an unknown key was probably meant to be.
	misspelt map[string]bool
}

func compile(text string, readCA func(string) (string, error)) (*Catalog, error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		return nil, Problems{syntaxProblem(text, err)}
	}
	if nesting(document) > maxNesting {
		return nil, Problems{{Line: 1, Message: fmt.Sprintf("tables and lists are nested more than %d deep", maxNesting), Suggestion: "flatten them"}}
	}
	c := &compiler{
		catalog: &Catalog{entries: map[string]*Entry{}, commands: map[string]arguments{}},
		lines:   indexLines([]byte(text)), readCA: readCA, misspelt: map[string]bool{},
	}
	top := table{c, nil, c.asJSON(nil, document).(map[string]any)}
	top.only("actions", "hosts", "commands")
	eachNamed(top.table("actions"), c.addAction)
	c.addSSH(top.table("hosts"), top.table("commands"))
	if len(c.catalog.entries) == 0 {
		c.warn(nil, "add an [actions.NAME] table, unless agents should have no tool", "the catalog offers nothing")
	}
	byLine := func(a, b Problem) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Key, b.Key)) }
	slices.SortStableFunc(c.problems, byLine)
	slices.SortStableFunc(c.catalog.Warnings, byLine)
	if len(c.problems) > 0 {
		return nil, slices.Compact(c.problems)
	}
	return c.catalog, nil
}

func syntaxProblem(text string, err error) Problem {
	problem := Problem{Line: 1, Message: "not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: "), Suggestion: "check the quotes, brackets and commas here"}
	var located *toml.DecodeError
	if errors.As(err, &located) {
		problem.Line, _ = located.Position()
	}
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

func nesting(value any) int {
	var children []any
	switch value := value.(type) {
	case map[string]any:
		children = slices.Collect(maps.Values(value))
	case []any:
		children = value
	}
	deepest := 0
	for _, child := range children {
		deepest = max(deepest, 1+nesting(child))
	}
	return deepest
}

// asJSON turns decoded TOML into what decoded JSON would be, with exact numbers.
func (c *compiler) asJSON(at path, value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			value[key] = c.asJSON(at.with(key), inner)
		}
	case []any:
		for i, inner := range value {
			value[i] = c.asJSON(at.with(strconv.Itoa(i)), inner)
		}
	case int64:
		return json.Number(strconv.FormatInt(value, 10))
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			c.fail(at, "use an ordinary number", "JSON has no %v", value)
			return json.Number("0")
		}
		return json.Number(Encode(value))
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case fmt.Stringer: // a local date or time
		return value.String()
	}
	return value
}

func (c *compiler) problem(at path, suggestion, format string, args ...any) Problem {
	return Problem{c.lines.of(at), strings.Join(at, "."), fmt.Sprintf(format, args...), suggestion}
}

func (c *compiler) fail(at path, suggestion, format string, args ...any) {
	c.problems = append(c.problems, c.problem(at, suggestion, format, args...))
}

func (c *compiler) warn(at path, suggestion, format string, args ...any) {
	c.catalog.Warnings = append(c.catalog.Warnings, c.problem(at, suggestion, format, args...))
}

func (c *compiler) add(at path, entry *Entry) {
	if len(c.catalog.entries) == maxEntries {
		c.fail(at[:1], "offer fewer", "there are more than %d actions and commands", maxEntries)
		return
	}
	c.catalog.entries[entry.Name] = entry
}

// eachNamed visits the tables inside a section.
func eachNamed(section table, visit func(name string, t table)) {
	for _, name := range sortedKeys(section.values) {
		if !validName.MatchString(name) {
			section.fail(section.path.with(name), "use up to 64 letters, digits, _ and -", "%q cannot be a name", name)
		}
		if _, ok := section.values[name].(map[string]any); ok {
			visit(name, section.table(name))
		} else {
			section.fail(section.path.with(name), fmt.Sprintf("put it under a heading such as [%s.NAME]", section.path[0]), "is not a table")
		}
	}
}

// behaviourKeys are the settings that actions and commands share.
var behaviourKeys = []string{"description", "args", "approve", "read_only", "destructive", "idempotent", "timeout", "max_args_bytes", "max_result_bytes"}

func (t table) behaviour(readOnly bool) Entry {
	entry := Entry{
		Description: t.description(),
		ReadOnly:    t.flag("read_only", readOnly),
		PerCall:     t.choice("approve", string(credential.PerSession), string(credential.PerCall)) == string(credential.PerCall),
		Timeout:     t.duration("timeout", defaultTimeout, maxTimeout),
		MaxResult:   t.bytes("max_result_bytes", defaultResult, maxResult),
		maxArgs:     t.bytes("max_args_bytes", defaultArgs, maxArgs),
		args:        t.table("args").arguments(),
		settings:    map[string]string{},
	}
	entry.Destructive = t.flag("destructive", !entry.ReadOnly)
	entry.Idempotent = t.flag("idempotent", entry.ReadOnly)
	if entry.ReadOnly && entry.Destructive {
		t.fail(t.path.with("destructive"), "add read_only = false, or remove this", "what only reads cannot be destructive")
	}
	flatten(entry.settings, "", t.values)
	return entry
}

func (t table) credential() string {
	t.need("credential", `"ID", an id from 'sp credential list'`)
	id := t.text("credential")
	if id != "" && credential.CheckID(id) != nil {
		t.fail(t.path.with("credential"), "give the id of a credential, never the secret itself", "is not an id")
	}
	return id
}
