package layering

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/tagwire/tagwire/"

// A graph gives the import paths of each package, which it names by directory.
type graph map[string][]string

// readGraph reads the imports of every file but the tests. It parses the files
// itself, which covers all systems at once and lets go test see when they change.
func readGraph(tree fs.FS) (graph, error) {
	g := make(graph)
	return g, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && outsideModule(tree, name):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly|parser.ParseComments)
		if err == nil && !isGenerator(file) {
			g.add(path.Dir(name), file)
		}
		return err
	})
}

// outsideModule reports whether the pattern ./... leaves a directory out.
func outsideModule(tree fs.FS, dir string) bool {
	_, err := fs.Stat(tree, path.Join(dir, "go.mod"))
	return err == nil || path.Base(dir) == "testdata" || strings.ContainsAny(path.Base(dir)[:1], "._")
}

// isGenerator reports whether a file is a program that is never part of its package.
func isGenerator(file *ast.File) bool {
	return slices.ContainsFunc(file.Comments, func(c *ast.CommentGroup) bool { return c.List[0].Text == "//go:build ignore" })
}

func (g graph) add(pkg string, file *ast.File) {
	imports := g[pkg]
	for _, spec := range file.Imports {
		imports = append(imports, strings.Trim(spec.Path.Value, `"`))
	}
	slices.Sort(imports)
	g[pkg] = slices.Compact(imports)
}

// against returns each way in which the graph and an order disagree.
func (g graph) against(order []string) (problems []string) {
	for place, pkg := range order {
		if _, ok := g[pkg]; !ok || slices.Index(order, pkg) != place {
			problems = append(problems, pkg+" is listed twice or does not exist")
		}
		for _, imported := range g[pkg] {
			if dep, ours := strings.CutPrefix(imported, module); ours && slices.Contains(order[:place], dep) {
				problems = append(problems, fmt.Sprintf("%s imports %s, which is above it", pkg, dep))
			}
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(g)) {
		if !slices.Contains(order, pkg) {
			problems = append(problems, pkg+" has no place in the order")
		}
	}
	return problems
}

// foreign returns what a package imports, directly or not, from outside this
// module, the standard library and golang.org/x.
func (g graph) foreign(root string) (found []string) {
	reached := []string{root}
	for i := 0; i < len(reached); i++ {
		for _, imported := range g[reached[i]] {
			dep, ours := strings.CutPrefix(imported, module)
			host, _, _ := strings.Cut(imported, "/")
			switch {
			case ours && !slices.Contains(reached, dep):
				reached = append(reached, dep)
			case !ours && strings.Contains(host, ".") && !strings.HasPrefix(imported, "golang.org/x/"):
				found = append(found, reached[i]+" imports "+imported)
			}
		}
	}
	return found
}

func TestFaultsAreFound(t *testing.T) {
	file := func(header string, imports ...string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(header + "package p\nimport (\"" + strings.Join(imports, `"; "`) + `")`)}
	}
	g, err := readGraph(fstest.MapFS{
		"top/top.go":            file("", "net/http", "golang.org/x/sys/unix", module+"low"),
		"low/low_windows.go":    file("", module+"top", "example.com/lib"),
		"low/low_test.go":       file("", "example.com/assert"),
		"low/gen.go":            file("//go:build ignore\n\n", "example.com/generator"),
		"low/testdata/input.go": file("", "fmt"),
		"other/go.mod":          {},
		"other/other.go":        file("", "fmt"),
		"new/new.go":            file("", "example.com/unreached"),
	})
	require.NoError(t, err)
	assert.Equal(t, []string{
		"gone is listed twice or does not exist",
		"low imports top, which is above it",
		"new has no place in the order",
	}, g.against([]string{"top", "gone", "low"}))
	assert.Equal(t, []string{"low imports example.com/lib"}, g.foreign("top"))
}
