package calls

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// functionLiteral matches a quoted function name, or the start of one.
	functionLiteral = regexp.MustCompile(`^"(MPIX?_([A-Z][a-z]\w*)?|mpi_\w*|shmemx?_\w*)"$`)
	// recordedName matches the expressions that hold a recorded function's name.
	recordedName = regexp.MustCompile(`(\.Call|\b([fF]unction|[cC]all)\.[nN]ame|\bf\.Name|Functions\[.*\]\.Name)\)?$`)
	textSearch   = regexp.MustCompile(`^strings\.(Contains|Has|Cut|Index|TrimPrefix|TrimSuffix|EqualFold)|\.MatchString$`)
)

// readsName reports whether a piece of code learns something from a function's name.
func readsName(node ast.Node) bool {
	isLiteral := func(e ast.Expr) bool { return functionLiteral.MatchString(types.ExprString(e)) }
	switch n := node.(type) {
	case *ast.BinaryExpr:
		return (n.Op == token.EQL || n.Op == token.NEQ) && (isLiteral(n.X) || isLiteral(n.Y))
	case *ast.CaseClause:
		return slices.ContainsFunc(n.List, isLiteral)
	case *ast.KeyValueExpr:
		return isLiteral(n.Key)
	case *ast.CallExpr:
		return textSearch.MatchString(types.ExprString(n.Fun)) && slices.ContainsFunc(n.Args, func(e ast.Expr) bool {
			return isLiteral(e) || recordedName.MatchString(types.ExprString(e))
		})
	case *ast.SelectorExpr: // a shape is a name by another route
		return n.Sel.Name == "Shape" && strings.HasPrefix(types.ExprString(n.X), "calls.Lookup(")
	}
	return false
}

func TestOnlyThisPackageReadsNames(t *testing.T) {
	// The skeleton's linker resolves the identifiers in the C that it has emitted.
	const linker = "../internal/analysis/skeleton/link.go"
	files, checked := token.NewFileSet(), 0
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		isExempt := path == linker || filepath.Dir(path) == "../calls" || strings.HasSuffix(path, "_test.go")
		if err != nil || isExempt || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		for node := range ast.Preorder(file) {
			if readsName(node) {
				t.Errorf("%s goes by a function's name; use or add a fact in package calls", files.Position(node.Pos()))
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d files: %v", checked, err)
	}
}

func TestReadingANameIsNoticed(t *testing.T) {
	for code, want := range map[string]bool{
		`site.Call == "MPI_Wtime"`:                             true,
		`strings.HasPrefix(name, "shmem_")`:                    true,
		`strings.Contains(strings.ToLower(w.Call), "recv")`:    true,
		`strings.Contains(part.Call.Function.Name, "arrier")`:  true,
		`map[string]bool{"MPI_Bcast": true}`:                   true,
		`calls.Lookup(name).Shape`:                             true,
		`fmt.Sprintf("MPI_Bcast(%s)", arguments)`:              false,
		`calls.Lookup(site.Call).Operation == calls.ReadClock`: false,
	} {
		expression, err := parser.ParseExpr(code)
		if err != nil {
			t.Fatal(err)
		}
		if got := slices.ContainsFunc(slices.Collect(ast.Preorder(expression)), readsName); got != want {
			t.Errorf("%s: got %v", code, got)
		}
	}
}
