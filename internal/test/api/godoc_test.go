package main

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGoDocShowsNothingInternal(t *testing.T) {
	public := loadFresh(t)
	all, err := goList(module + "/...")
	require.NoError(t, err)
	var names []string
	for _, p := range all {
		if isInternal(p.ImportPath) && p.Name != "main" {
			names = append(names, p.Name)
		}
	}
	require.Contains(t, names, "core")
	for _, pkg := range public { // a name that a public package also has is left to the listing
		names = slices.DeleteFunc(names, func(name string) bool { return name == pkg.Name() })
	}
	internal := regexp.MustCompile(`\binternal/\S*|\b(` + strings.Join(names, "|") + `)\.[A-Z]\w*`)

	for _, pkg := range public {
		text, err := exec.Command("go", "doc", "-all", pkg.Path()).CombinedOutput()
		require.NoError(t, err, "%s", text)
		assert.Empty(t, internal.FindAllString(string(text), -1), "in go doc -all %s", pkg.Path())
	}
}
