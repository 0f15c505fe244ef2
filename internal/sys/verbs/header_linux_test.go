package verbs

import (
	"fmt"
	"go/ast"
	"go/build"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A claim is a C expression, and the value that Go takes it to have.
type claim struct{ expression, value string }

func TestBindingAgreesWithTheHeader(t *testing.T) {
	if out, err := compile(nil); err != nil {
		testenv.Skip(t, "needs cc and infiniband/verbs.h (on Debian, libibverbs-dev): %v\n%s", err, out)
	}
	claims := readClaims(t)
	require.Contains(t, claims, claim{"sizeof(struct ibv_wc)", fmt.Sprint(reflect.TypeFor[WC]().Size())})
	require.Contains(t, claims, claim{"IBV_WC_RECV", fmt.Sprint(uint32(WCRecv))})
	for _, f := range library.Functions {
		claims = append(claims, claim{"sizeof(&" + f.Name + ")", "sizeof(void *)"})
	}
	out, err := compile(claims)
	require.NoError(t, err, "%s", out)
	t.Logf("%d claims hold", len(claims))

	out, err = compile([]claim{{"sizeof(struct ibv_sge)", "1"}})
	assert.Error(t, err, "a false claim compiles")
	assert.Contains(t, out, "Go has 1")
}

// compile compiles a C program that asserts the claims.
func compile(claims []claim) (output string, err error) {
	var program strings.Builder
	program.WriteString("#include <errno.h>\n#include <stddef.h>\n#include <infiniband/verbs.h>\n")
	for _, c := range claims {
		fmt.Fprintf(&program, "_Static_assert(%s == %s, \"%[1]s: Go has %[2]s\");\n", c.expression, c.value)
	}
	cc := exec.Command("cc", "-fsyntax-only", "-xc", "-")
	cc.Stdin = strings.NewReader(program.String())
	out, err := cc.CombinedOutput()
	return string(out), err
}

// readClaims goes through the package's source, so that no struct or constant is missed.
func readClaims(t *testing.T) []claim {
	fset := token.NewFileSet()
	var files []*ast.File
	paths, err := filepath.Glob("abi*.go")
	require.NoError(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		require.NoError(t, err)
		files = append(files, file)
	}
	// Under -trimpath a program does not know where the standard library is.
	root, err := exec.Command("go", "env", "GOROOT").Output()
	require.NoError(t, err)
	build.Default.GOROOT = strings.TrimSpace(string(root))
	pkg, err := (&types.Config{Importer: importer.ForCompiler(fset, "source", nil)}).Check("verbs", fset, files, nil)
	require.NoError(t, err)

	var claims []claim
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch spec := node.(type) {
			case *ast.ValueSpec:
				name := spec.Names[0].Name
				twin := strings.TrimSpace(spec.Comment.Text())
				require.Regexp(t, `^IBV_\w+$`, twin, "the comment on %s", name)
				claims = append(claims, claim{twin, pkg.Scope().Lookup(name).(*types.Const).Val().String()})
			case *ast.TypeSpec:
				if s, ok := pkg.Scope().Lookup(spec.Name.Name).Type().Underlying().(*types.Struct); ok {
					claims = append(claims, layout(t, s)...)
				}
			}
		}
	}
	return claims
}

// layout returns the size of a struct, and the offset and size of each field with a name.
func layout(t *testing.T, s *types.Struct) []claim {
	tags := func(i int) []string {
		tag, ok := reflect.StructTag(s.Tag(i)).Lookup("c")
		require.True(t, ok, "%v has no tag", s.Field(i))
		return strings.Split(tag, ",")
	}
	var fields []*types.Var
	for f := range s.Fields() {
		fields = append(fields, f)
	}
	sizes := types.SizesFor("gc", runtime.GOARCH)
	name := "struct " + tags(0)[0]
	var claims []claim
	if len(tags(0)) == 1 { // not a prefix
		claims = append(claims, claim{"sizeof(" + name + ")", fmt.Sprint(sizes.Sizeof(s))})
	}
	for i, offset := range sizes.Offsetsof(fields) {
		if fields[i].Name() == "_" {
			continue
		}
		for _, member := range tags(i) {
			claims = append(claims,
				claim{fmt.Sprintf("offsetof(%s, %s)", name, member), fmt.Sprint(offset)},
				claim{fmt.Sprintf("sizeof(((%s *)0)->%s)", name, member), fmt.Sprint(sizes.Sizeof(fields[i].Type()))})
		}
	}
	return claims
}

func TestEveryMirrorIsWhereTheHeaderTestLooks(t *testing.T) {
	paths, err := filepath.Glob("*.go")
	require.NoError(t, err)
	mirror := regexp.MustCompile(`structs\.HostLayout|// IBV_`)
	for _, path := range paths {
		source, err := os.ReadFile(path)
		require.NoError(t, err)
		if !strings.HasSuffix(path, "_test.go") {
			assert.Equal(t, strings.HasPrefix(path, "abi"), mirror.Match(source), path)
		}
	}
}
