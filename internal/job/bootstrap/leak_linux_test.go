package bootstrap

import (
	"os"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoDescriptorIsLeft(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // finalizers would hide a leak
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	listen(t) // the first socket starts Go's poller, which keeps descriptors
	before := count()
	for _, settingsLen := range []map[string]string{nil, {"odd": ""}} {
		root := startRoot(t.Context(), t)
		a := start(t.Context(), root.Info(), entry(0, 2))
		b := start(t.Context(), root.Info(), Entry{Rank: 1, Size: 2, Settings: settingsLen})
		assert.Equal(t, settingsLen == nil, await(t, a).err == nil)
		assert.Equal(t, settingsLen == nil, await(t, b).err == nil)
		await(t, root.done)
		assert.Equal(t, before, count())
	}
}
