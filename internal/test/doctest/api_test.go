package doctest

import (
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// standard has the packages of the standard library that a page may use or name.
var standard = []string{
	"context", "encoding/json", "errors", "expvar", "fmt", "io", "log", "log/slog", "net", "net/http", "os", "os/signal",
	"runtime/trace", "time",
}

// An api has the types of the public packages and of the standard ones above.
type api struct {
	importer types.Importer
	packages map[string]*types.Package // by name
}

var loadAPI = sync.OnceValues(func() (*api, error) {
	public, err := publicPackages()
	if err != nil {
		return nil, err
	}
	wanted := slices.Concat(standard, public)
	lines, err := goList(append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, wanted...)...)
	if err != nil {
		return nil, err
	}
	exports := make(map[string]string)
	for _, line := range lines {
		pkg, file, _ := strings.Cut(line, " ")
		exports[pkg] = file
	}
	open := func(pkg string) (io.ReadCloser, error) { return os.Open(exports[pkg]) }
	a := &api{importer.ForCompiler(token.NewFileSet(), "gc", open), make(map[string]*types.Package)}
	for _, pkg := range wanted {
		a.packages[path.Base(pkg)], err = a.importer.Import(pkg)
		if err != nil {
			return nil, err
		}
	}
	return a, nil
})

func publicPackages() ([]string, error) {
	all, err := goList("-f", `{{if ne .Name "main"}}{{.ImportPath}}{{end}}`, "./...")
	return slices.DeleteFunc(all, regexp.MustCompile(`/(internal|examples)/`).MatchString), err
}

func goList(args ...string) ([]string, error) {
	cmd := exec.Command("go", append([]string{"list", "-C", root, "-buildvcs=false"}, args...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n"), nil
}

var declaration = regexp.MustCompile(`(?m)^(import|type|func) `)

// compile type-checks a fragment, with some further declarations.
func (a *api) compile(fragment, given string) error {
	var source strings.Builder
	source.WriteString("package fragment\n")
	for _, name := range slices.Sorted(maps.Keys(a.packages)) {
		if imported := fmt.Sprintf("%q", a.packages[name].Path()); !strings.Contains(fragment, "import "+imported) {
			fmt.Fprintln(&source, "import", imported)
		}
	}
	form := "func _() error {\n//line fragment:1\n%s\nreturn nil }\n"
	if declaration.MatchString(fragment) {
		form = "//line fragment:1\n%s\n"
	}
	fmt.Fprintf(&source, form, fragment)
	fmt.Fprintf(&source, "var (ctx context.Context; c *collectives.Comm; w *worker.Worker)\n%s\n", given)

	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source.String(), 0)
	if err != nil {
		return err
	}
	var problems []error
	config := types.Config{Importer: a.importer, Error: func(err error) {
		if !strings.Contains(err.Error(), " and not used") {
			problems = append(problems, err)
		}
	}}
	_, _ = config.Check("fragment", files, []*ast.File{file}, nil) // Error has had them all
	return errors.Join(problems...)
}

// names returns each way to write a name of the API: Comm, collectives.Comm, Rank,
// Comm.Rank and collectives.Comm.Rank. Names of the standard library need their package.
func (a *api) names() map[string]bool {
	names := make(map[string]bool)
	for _, pkg := range a.packages {
		add := func(parts ...string) {
			names[strings.Join(parts, ".")] = true
			for i := 1; i < len(parts) && strings.HasPrefix(pkg.Path(), module); i++ {
				names[strings.Join(parts[i:], ".")] = true
			}
		}
		for _, name := range pkg.Scope().Names() {
			add(pkg.Name(), name)
			if named, ok := pkg.Scope().Lookup(name).(*types.TypeName); ok && named.Exported() {
				for _, member := range members(named.Type()) {
					add(pkg.Name(), name, member)
				}
			}
		}
	}
	return names
}

// members returns the names of a type's methods and fields.
func members(t types.Type) (names []string) {
	for _, receiver := range []types.Type{t, types.NewPointer(t)} {
		for method := range types.NewMethodSet(receiver).Methods() {
			names = append(names, method.Obj().Name())
		}
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			names = append(names, field.Name())
		}
	}
	return names
}
