package imports_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A program that uses the library has no sp to run.
func TestPublicPackagesNameNoCommand(t *testing.T) {
	command := regexp.MustCompile(`\bsp[ -][a-z]`)
	format := `{{.ImportPath}}{{range .GoFiles}} {{.}}{{end}}`
	for _, line := range list(t, "linux", "-f", format, "./chain/...", "./verify/...", "./checkpoint/...", "./export/...") {
		for _, name := range line[1:] {
			path := filepath.Join("../../..", line[0], name[1:]) // list puts a + before it
			ast.Inspect(must.Get(parser.ParseFile(token.NewFileSet(), path, nil, 0)), func(node ast.Node) bool {
				if literal, ok := node.(*ast.BasicLit); ok && command.MatchString(literal.Value) {
					t.Errorf("%s has %s", path, literal.Value)
				}
				return true
			})
		}
	}
}
