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

// loadFresh loads the public packages. It first reads every directory, because the test
// cache cannot see what go list reads and would keep a stale result.
func loadFresh(t *testing.T) []*types.Package {
	require.NoError(t, fs.WalkDir(os.DirFS("../../.."), ".", func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	}))
	public, err := load()
	require.NoError(t, err)
	return public
}

func TestListingIsCurrent(t *testing.T) {
	got, err := list(loadFresh(t))
	require.NoError(t, err)
	want, err := os.ReadFile("../../../api/go.txt")
	require.NoError(t, err)
	assert.Equal(t, string(want), got, "the API has changed: run scripts/api update")
	assert.NotContains(t, got, "/examples/", "examples are not part of the API")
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
	out := make(packages).check(t, module+"/out", `package out
		type Error struct { Causes []error; state []plain }
		func (e *Error) Error() string { return "" }
		func (e *Error) reset() {}
		type Box[T ~int] struct { base; plain; Value T "json:\"value\"" }
		type base struct { Size int }
		type plain struct { n int }
		type Sealed interface { Open(); seal(plain) }
		const Max, limit = 1 << 4, 3`)

	got, err := list([]*types.Package{out})
	require.NoError(t, err)
	assert.Equal(t, `// The public API. Written by scripts/api.

package out // import "`+module+`/out"
type Box[T ~int] struct {
	base
	Value T `+"`json:\"value\"`"+`
	_     struct{}
}
type Error struct {
	Causes []error
	_      [0]func()
}

func (*Error) Error() string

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

func TestListingRefusesInternalTypes(t *testing.T) {
	p := make(packages)
	p.check(t, module+"/internal/in", `package in; type T struct{}`)
	for _, declaration := range []string{"type A = in.T", "func F() map[int][]*in.T { return nil }", "type S struct{ in.T }"} {
		out := p.check(t, module+"/out", `package out; import "`+module+`/internal/in"; `+declaration)
		_, err := list([]*types.Package{out})
		assert.ErrorContains(t, err, "shows a type of "+module+"/internal/in", declaration)
	}
}
