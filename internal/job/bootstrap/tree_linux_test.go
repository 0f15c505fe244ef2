package bootstrap

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The job is three levels deep, and waits for its last rank while the kernel counts.
func TestNobodyHoldsMoreConnectionsThanTheFanout(t *testing.T) {
	const size = fanout + fanout*fanout + 8
	root := startRoot(t.Context(), t)
	joins := startPlaced(t.Context(), t, root, 0, size-1, size)
	root.job.mu.Lock()
	ports := []uint16{root.Info().Where.Port}
	for _, p := range root.job.tree.parents {
		ports = append(ports, p.where.Port)
	}
	root.job.mu.Unlock()

	// The kernel's list is no snapshot, and other tests change it.
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		table, err := os.ReadFile("/proc/self/net/tcp")
		require.NoError(t, err)
		accepted := map[string]int{}
		for line := range strings.Lines(string(table)) {
			if f := strings.Fields(line); f[3] == "01" { // established
				accepted[f[1]]++
			}
		}
		most, total := 0, 0
		for _, port := range ports {
			n := accepted[fmt.Sprintf("0100007F:%04X", port)]
			most, total = max(most, n), total+n
		}
		assert.Equal(t, fanout, most)
		assert.Equal(t, size-1, total, "one for each rank")
	}, patience, 10*time.Millisecond)

	last := await(t, start(t.Context(), root.Info(), entry(size-1, size)))
	require.Len(t, last.payloads, size)
	for _, c := range joins {
		require.Equal(t, last, await(t, c))
	}
}
