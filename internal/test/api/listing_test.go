package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListingIsCurrent(t *testing.T) {
	// go test cannot see what go list reads, and would keep a stale result.
	require.NoError(t, fs.WalkDir(os.DirFS("../../.."), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
	public, err := load()
	require.NoError(t, err)
	got, err := list(public)
	require.NoError(t, err)
	want, err := os.ReadFile("../../../api/go.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), got, "the API has changed: run scripts/api update")
	assert.NotContains(t, got, "/examples/", "examples are not kept for good")
}

// packages imports those that have been checked.
type packages map[string]*types.Package

func (p packages) Import(path string) (*types.Package, error) { return p[path], nil }

func (p packages) check(t *testing.T, path, source string) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, 0)
	require.NoError(t, err)
	p[path], err = (&types.Config{Importer: p}).Check(path, files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return p[path]
}

func TestListingHasAllThatUsersCanReachAndNoMore(t *testing.T) {
	p := make(packages)
	p.check(t, module+"/internal/in", `package in
		type Error struct { Causes map[string][]*Cause; state []State }
		func (e *Error) Error() string { return "" }
		func (e *Error) reset() {}
		type Cause int
		type State int`)
	out := p.check(t, module+"/out", `package out
		import "`+module+`/internal/in"
		type Error = in.Error
		type Box[T ~int] struct { base; plain; Value T "json:\"value\"" }
		type base struct { Size int }
		type plain struct { n int }
		type Sealed interface { Open(); seal(plain) }
		const Max, limit = 1 << 4, 3`)

	got, err := list([]*types.Package{out})
	require.NoError(t, err)
	assert.Equal(t, `// The public API, and the internal types that it shows. Written by scripts/api.

package in // import "`+module+`/internal/in"
type Cause int
type Error struct {
	Causes map[string][]*Cause
	_      [0]func()
}

func (*Error) Error() string

package out // import "`+module+`/out"
import "`+module+`/internal/in"

type Box[T ~int] struct {
	base
	Value T `+"`json:\"value\"`"+`
	_     struct{}
}
type Error = in.Error

const Max = 16

type Sealed interface {
	Open()
	unexported()
}
type base struct {
	Size int
}
`, got)
}
