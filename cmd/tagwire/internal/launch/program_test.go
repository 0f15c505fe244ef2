package launch

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// enterModule makes a small Go module the working directory, and returns the
// directory in which builds keep their files.
func enterModule(t *testing.T) (scratch string) {
	scratch = t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv("GOTMPDIR", scratch)
	t.Setenv("GOPROXY", "off")
	for name, text := range map[string]string{
		"go.mod":         "module example.test/m\n\ngo 1.26\n",
		"hello/hello.go": `package main; import "os"; func main() { println(os.Args[0], os.Args[1]); os.Stdin.Read(make([]byte, 1)) }`,
		"broken/main.go": "package main; func main() { oops }",
		"lib/lib.go":     "package lib",
		"data/notes.txt": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	return scratch
}

func assertEmptyDir(t *testing.T, dir string) {
	t.Helper()
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestGoProgramsAreBuilt(t *testing.T) {
	scratch := enterModule(t)
	for _, name := range []string{"./hello", "hello/hello.go", "example.test/m/hello"} {
		status, out := runJob(t, Job{Program: name, Args: []string{"there"}, Ranks: 2})
		assert.Zero(t, status, name)
		assert.Equal(t, "hello there\nhello there\n", strings.ReplaceAll(out, ".exe", ""), name)
		assertEmptyDir(t, scratch)
	}
}

func TestProgramsThatCannotRun(t *testing.T) {
	scratch := enterModule(t)
	for _, c := range []struct {
		name   string
		status int
		want   string
	}{
		{"twtest-missing", StatusNotFound, "twtest-missing: not found on PATH"},
		{"./missing", StatusNotFound, "./missing: no such file or directory"},
		{"missing.go", StatusNotFound, "missing.go: no such file or directory"},
		{"bin/missing", StatusNotFound, "no such file, directory or Go package"},
		{"go.mod", StatusNotFound, "did you mean ."},
		{"data/notes.txt", StatusNotExecutable, "not executable"},
		{"./broken", StatusNotExecutable, "undefined: oops"},
		{"./lib", StatusNotExecutable, "no main packages"},
		{"example.test/m/lib", StatusNotExecutable, "not a main package"},
		{"./data", StatusNotExecutable, "no Go files"},
	} {
		status, out := runJob(t, Job{Program: c.name, Ranks: 2})
		assert.Equal(t, c.status, status, c.name)
		assert.Equal(t, 1, strings.Count(out, c.want), "%s: %s", c.name, out)
		assertEmptyDir(t, scratch)
	}

	t.Setenv("PATH", scratch)
	status, out := runJob(t, Job{Program: "./hello", Ranks: 1})
	assert.Equal(t, StatusNotFound, status)
	assert.Contains(t, out, "the go command is not on PATH")
}
