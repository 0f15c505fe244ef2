package doctest

import (
	"flag"
	"os"
	"regexp"
	"strings"
	"testing"
	"text/template"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/settings"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

func TestSettingsPageIsCurrent(t *testing.T) {
	const name = root + "/docs/settings.md"
	form, err := template.New("settings.md.tmpl").Funcs(template.FuncMap{"cell": cell}).ParseFiles("testdata/settings.md.tmpl")
	require.NoError(t, err)
	var want strings.Builder
	require.NoError(t, form.Execute(&want, settings.All()))
	if *update {
		require.NoError(t, os.WriteFile(name, []byte(want.String()), 0o644))
	}
	got, err := os.ReadFile(name)
	require.NoError(t, err)
	assert.Equal(t, want.String(), string(got), "run: go test ./internal/test/doctest -run Settings -update")
}

var literal = regexp.MustCompile(`"([^"]+)"|(` + settingName.String() + `)`)

// cell turns a setting's help into Markdown for a table.
func cell(help string) string {
	return strings.ReplaceAll(literal.ReplaceAllString(help, "`$1$2`"), "|", `\|`)
}
