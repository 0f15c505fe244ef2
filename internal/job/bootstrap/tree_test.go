package bootstrap

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// startPlaced starts the ranks from first to last-1, and waits until the root has placed them.
func startPlaced(ctx context.Context, t *testing.T, root *Root, first, last, size int) (joins []<-chan outcome) {
	for rank := first; rank < last; rank++ {
		joins = append(joins, start(ctx, root.Info(), entry(rank, size)))
	}
	awaitJob(t, root, func(j *job) bool { return len(j.tree.parents) == last && j.unnotified == j.held })
	return joins
}

// offerAs registers a rank that offers a relay at where, and whose further part the test plays.
func offerAs(t *testing.T, root *Root, e Entry, where tcpnet.Location) *channel {
	l, err := dial(t.Context(), root.Info().Target(), e.Network)
	require.NoError(t, err)
	t.Cleanup(func() { l.conn.Close() })
	require.NoError(t, (&relay{parent: parent{e.Rank, where}}).offer(l))
	require.NoError(t, l.send(kindEntry, e.encode()))
	return l
}

func TestRanksInATreeNameTheAbsent(t *testing.T) {
	t.Parallel()
	root := startRoot(t.Context(), t)
	ctx, cancel := context.WithCancel(t.Context())
	joins := startPlaced(t.Context(), t, root, 0, 39, 42)
	leaf := startPlaced(ctx, t, root, 39, 40, 42)
	cancel()
	assert.EqualError(t, await(t, leaf[0]).err, "gave up waiting for ranks 40-41 to join: context canceled")
	for _, c := range joins {
		assert.EqualError(t, await(t, c).err, "the ranks could not meet: rank 39 gave up waiting for ranks 40-41 to join")
	}
}

func TestChildThatExitsIsNamed(t *testing.T) {
	const size = 40
	root := startRoot(t.Context(), t)
	joins := startPlaced(t.Context(), t, root, 0, 20, size)
	e := entry(20, size)
	r := startRelay(root.Info().Target(), e)
	defer r.finish(errMalformed)
	l, err := dial(t.Context(), root.Info().Target(), e.Network)
	require.NoError(t, err)
	up, err := sendEntry(t.Context(), l, root.Info().Key, e, r)
	require.NoError(t, err)
	require.NotEqual(t, noParent, up.parent)
	up.conn.Close()
	for _, c := range joins {
		assert.ErrorContains(t, await(t, c).err, "rank 20 exited")
	}
}

func TestParentThatExitsIsNamed(t *testing.T) {
	const size = 40
	root := startRoot(t.Context(), t)
	e := entry(0, size)
	r := startRelay(root.Info().Target(), e)
	first := offerAs(t, root, e, r.where)
	awaitJob(t, root, func(j *job) bool { return j.held == 1 })
	joins := startPlaced(t.Context(), t, root, 1, 20, size)

	r.mu.Lock()
	r.ended = true // with no last word
	r.more.Broadcast()
	r.mu.Unlock()
	first.conn.Close()
	r.server.Close()
	for _, c := range joins {
		assert.ErrorContains(t, await(t, c).err, "rank 0 exited")
	}
}

func TestRanksStayWithTheRootIfTheirParentIsOutOfReach(t *testing.T) {
	const size = 20
	root := startRoot(t.Context(), t)
	first := offerAs(t, root, entry(0, size), tcpnet.Locate(hangingUp(t)))
	k, _, err := first.receive()
	require.NoError(t, err)
	require.Equal(t, kindStay, k)
	joins := startPlaced(t.Context(), t, root, 1, size, size)
	payloads, err := exchange(t.Context(), uplink{first, noParent}, size, nil)
	require.NoError(t, err)
	for _, c := range joins {
		assert.Equal(t, outcome{payloads: payloads}, await(t, c))
	}
	awaitJob(t, root, func(j *job) bool { return j.held == size })
}
