package fuzz

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestEveryRuleBetweenWorkersHasACheck(t *testing.T) {
	if len(shmChecks()) == 0 {
		testenv.Skip(t, "the checks of the shm lane need Linux")
	}
	page, err := os.ReadFile("../docs/protocol.md")
	require.NoError(t, err)
	workers, _, _ := strings.Cut(string(page), "\n## Jobs\n")
	named := []string{"legal"}
	for _, table := range regexp.MustCompile(`(?m)^\| Name \| Rule .*\n(?:\|.*\n)+`).FindAllString(workers, -1) {
		for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` ").FindAllStringSubmatch(table, -1) {
			named = append(named, row[1])
		}
	}
	var played []string
	for _, c := range checks() {
		played = append(played, c.rule)
	}
	slices.Sort(played)
	assert.ElementsMatch(t, named, slices.Compact(played))
}
