// Package openapi drafts catalog actions from an OpenAPI 3 description.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/host/file"
)

const maxFile = 32 << 20

// An Operation is one method of one path.
type Operation struct {
	ID      string `json:"id"`
	Method  string `json:"method"`
	Path    string `json:"path"`
	Summary string `json:"summary"`

	source *description
}

// methods are the keys of a path that hold an operation.
var methods = []string{"get", "put", "post", "delete", "options", "head", "patch", "trace", "connect", "query"}

// Load returns the operations in a JSON or YAML file, by path. It follows no
// reference out of the file.
func Load(path string) ([]Operation, error) {
	text, err := file.ReadText(path, maxFile)
	if err != nil {
		return nil, err
	}
	source, err := readDescription(path, text)
	if err != nil {
		return nil, source.unusable(err)
	}
	if !strings.HasPrefix(source.top.get("openapi").text(), "3.") {
		return nil, fmt.Errorf("%s is not OpenAPI 3; a Swagger 2 file must be converted first", path)
	}
	var operations []Operation
	for path, item := range source.top.get("paths").members() {
		if !strings.HasPrefix(path, "/") {
			continue
		}
		if item, err = source.follow(item); err != nil {
			return nil, source.unusable(err)
		}
		for method, spec := range operationsOf(item) {
			operations = append(operations, Operation{
				ID: cmp.Or(spec.get("operationId").text(), method+" "+path), Method: method, Path: path,
				Summary: firstLine(cmp.Or(spec.get("summary").text(), spec.get("description").text())), source: source,
			})
		}
	}
	slices.SortFunc(operations, func(a, b Operation) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Method, b.Method)) })
	if len(operations) == 0 {
		return nil, errors.New(path + " describes no operation")
	}
	return operations, nil
}

// operationsOf returns a path's operations, by method.
func operationsOf(item *node) map[string]*node {
	found := map[string]*node{}
	maps.Copy(found, item.get("additionalOperations").members())
	for _, method := range methods {
		if spec := item.get(method); spec.members() != nil {
			found[strings.ToUpper(method)] = spec
		}
	}
	return found
}

// A resolved operation has all that its path and the document say of it.
type resolved struct {
	Operation
	spec       *openapi3.Operation
	parameters openapi3.Parameters
	server     string
}

func (op Operation) resolve(document *openapi3.T) (resolved, error) {
	item := cmp.Or(document.Paths.Value(op.Path), &openapi3.PathItem{})
	spec := item.Operations()[op.Method]
	if spec == nil {
		return resolved{}, op.source.unusable(fmt.Errorf("%s is no operation", op.ID))
	}
	servers := slices.Concat(item.Servers, document.Servers)
	if spec.Servers != nil {
		servers = slices.Concat(*spec.Servers, servers)
	}
	return resolved{op, spec, slices.Concat(spec.Parameters, item.Parameters), firstHTTPS(servers)}, nil
}

// Choose returns the operations named by id or as "METHOD /path", once each.
func Choose(operations []Operation, names []string) ([]Operation, error) {
	byName := map[string]Operation{}
	var ids []string
	for _, op := range operations {
		byName[op.ID], byName[op.Method+" "+op.Path], ids = op, op, append(ids, op.ID)
	}
	var chosen []Operation
	for _, name := range names {
		op, found := byName[strings.TrimSpace(name)]
		if !found {
			return nil, fmt.Errorf("there is no operation %q; %s", name, catalog.Suggest(name, ids))
		}
		if !slices.Contains(chosen, op) {
			chosen = append(chosen, op)
		}
	}
	return chosen, nil
}

func firstHTTPS(servers openapi3.Servers) string {
	for _, server := range servers {
		if server == nil {
			continue
		}
		address := server.URL
		for _, name := range sorted(server.Variables) {
			if variable := server.Variables[name]; variable != nil {
				address = strings.ReplaceAll(address, "{"+name+"}", variable.Default)
			}
		}
		if strings.HasPrefix(address, "https://") {
			return address
		}
	}
	return ""
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.TrimSpace(line)
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

var (
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	separators   = regexp.MustCompile(`[^a-z0-9]+`)
)

// uniqueName turns text into a snake_case name that is not in taken, and takes it.
func uniqueName(text string, taken map[string]bool) string {
	const longest = 60
	base := strings.Trim(separators.ReplaceAllString(strings.ToLower(wordBoundary.ReplaceAllString(text, "${1}_$2")), "_"), "_")
	if base == "" || base[0] <= '9' {
		base = "x" + base
	}
	base = base[:min(len(base), longest)]
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s_%d", base, n)
	}
	taken[name] = true
	return name
}
