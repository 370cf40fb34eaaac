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

	spec       *openapi3.Operation
	parameters openapi3.Parameters
	server     string
}

// Load returns the operations in a JSON or YAML file, by path. It follows no
// reference out of the file.
func Load(path string) ([]Operation, error) {
	data, err := file.ReadText(path, maxFile)
	if err != nil {
		return nil, err
	}
	document, err := openapi3.NewLoader().LoadFromData(data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a self-contained OpenAPI 3 file: %w", path, err)
	}
	if !strings.HasPrefix(document.OpenAPI, "3.") {
		return nil, fmt.Errorf("%s is not OpenAPI 3; a Swagger 2 file must be converted first", path)
	}
	var operations []Operation
	for path, item := range document.Paths.Map() {
		if item == nil || !strings.HasPrefix(path, "/") {
			continue
		}
		for method, spec := range item.Operations() {
			servers := slices.Concat(item.Servers, document.Servers)
			if spec.Servers != nil {
				servers = slices.Concat(*spec.Servers, servers)
			}
			operations = append(operations, Operation{
				ID: cmp.Or(spec.OperationID, method+" "+path), Method: method, Path: path, Summary: firstLine(cmp.Or(spec.Summary, spec.Description)),
				spec: spec, parameters: slices.Concat(spec.Parameters, item.Parameters), server: firstHTTPS(servers),
			})
		}
	}
	slices.SortFunc(operations, func(a, b Operation) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Method, b.Method)) })
	if len(operations) == 0 {
		return nil, errors.New(path + " describes no operation")
	}
	return operations, nil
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
		if !slices.ContainsFunc(chosen, func(other Operation) bool { return other.spec == op.spec }) {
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
