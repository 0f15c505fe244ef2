package shm

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A sinkFunc is a [tl.Sink].
type sinkFunc func(data []byte)

func (f sinkFunc) Consume(_ int, data []byte) { f(data) }

func TestAccessToFreedMemoryLeavesNoPages(t *testing.T) {
	const n = tl.MaxCopy
	local := make([]byte, n)
	for name, access := range map[string]func(owner, peer *side, key []byte, free func()) error{
		"read": func(_, peer *side, key []byte, free func()) error {
			free()
			return peer.Read(mem.Of(local), key, 0, n)
		},
		"write": func(_, peer *side, key []byte, free func()) error {
			free()
			return peer.Write(mem.Of(local), key, 0, n)
		},
		"freed during a view": func(_, peer *side, key []byte, free func()) error {
			return peer.View(sinkFunc(func(data []byte) {
				free()
				copy(local, data)
			}), key, 0, n)
		},
		"read after the owner has closed": func(owner, peer *side, key []byte, free func()) error {
			assert.NoError(t, owner.Close())
			free()
			return peer.Read(mem.Of(local), key, 0, n)
		},
	} {
		t.Run(name, func(t *testing.T) {
			file, release, err := arena.Hold()
			require.NoError(t, err)
			defer release()
			owner, peer := linkPair(t, openLane(t))
			b, err := mem.Alloc[byte](n)
			require.NoError(t, err)
			key := owner.expose(t, b, tl.WriteAccess)

			require.NoError(t, access(owner, peer, key, func() { assert.NoError(t, mem.Free(b)) }))
			var stat unix.Stat_t
			require.NoError(t, unix.Fstat(file, &stat))
			assert.Zero(t, stat.Blocks)
		})
	}
}
