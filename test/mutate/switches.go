package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

func sortedTargets() []string { return slices.Sorted(maps.Keys(targets)) }

// addSwitches returns a file's source with a switch on each check, which it
// appends to checks. A check is
//
//   - the condition of an if that ends by leaving, or each of its alternatives;
//   - anywhere else but in a condition, each operand of && or ||.
func addSwitches(root, name string, checks []string) ([]byte, []string, error) {
	source, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		return nil, nil, err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, 0)
	if err != nil {
		return nil, nil, err
	}
	inserts := map[int]string{} // by offset
	add := func(e ast.Expr, op token.Token) {
		for _, operand := range operands(e, op) {
			// Taken out, an operand of || is false, and one of && is true.
			open := `(checkTakenOut != "%d" && (`
			if op == token.LAND {
				open = `(checkTakenOut == "%d" || (`
			}
			start := files.Position(operand.Pos())
			inserts[start.Offset] += fmt.Sprintf(open, len(checks))
			inserts[files.Position(operand.End()).Offset] += "))"
			checks = append(checks, fmt.Sprintf("%s:%d: %s", name, start.Line, types.ExprString(operand)))
		}
	}
	conditions := map[ast.Node]bool{}
	visit := func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			conditions[n.Cond] = true
			if leaves(n.Body) {
				add(n.Cond, token.LOR)
			}
		case *ast.ForStmt:
			conditions[n.Cond] = true
		case *ast.BinaryExpr:
			if !conditions[n] && (n.Op == token.LAND || n.Op == token.LOR) {
				add(n, n.Op)
			}
			return false
		}
		return true
	}
	found := 0
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && (targets[name] == nil || slices.Contains(targets[name], f.Name.Name)) {
			found++
			ast.Inspect(f, visit)
		}
	}
	if found < len(targets[name]) || len(inserts) == 0 {
		return nil, nil, fmt.Errorf("%s does not have the checks that it is listed for", name)
	}
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(inserts))) {
		source = slices.Insert(source, offset, []byte(inserts[offset])...)
	}
	return source, checks, nil
}

func operands(e ast.Expr, op token.Token) []ast.Expr {
	if b, ok := e.(*ast.BinaryExpr); ok && b.Op == op {
		return append(operands(b.X, op), operands(b.Y, op)...)
	}
	return []ast.Expr{e}
}

func leaves(body *ast.BlockStmt) bool {
	if len(body.List) == 0 {
		return false
	}
	switch body.List[len(body.List)-1].(type) {
	case *ast.ReturnStmt, *ast.BranchStmt:
		return true
	}
	return false
}
