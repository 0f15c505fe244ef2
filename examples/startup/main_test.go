package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/examples/internal/exampletest"
)

func TestEveryStyleGivesEveryRankTheSum(t *testing.T) {
	startup := exampletest.Build(t)
	var want []string
	for rank := range 4 {
		want = append(want, fmt.Sprintf("rank %d of 4: sum 10\n", rank))
	}
	for _, style := range []string{"group", "goroutines"} {
		t.Run(style, func(t *testing.T) {
			assert.Equal(t, want, slices.Sorted(strings.Lines(startup.Run(t, "-style", style))))
		})
	}
	t.Run("process", func(t *testing.T) {
		dir := t.TempDir()
		var ranks sync.WaitGroup
		for rank, line := range want {
			ranks.Go(func() {
				out := startup.Run(t, "-style", "process", "-rank", strconv.Itoa(rank), "-id", filepath.Join(dir, "job.id"))
				assert.Equal(t, line, out)
			})
		}
		ranks.Wait()
		left, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}
