package launch

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/bootstrap"
	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/stuck"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// The ranks of a job that has just been continued have old waits, and may answer before
// they have looked at the messages that end them.
func TestACycleThatDissolvesIsNoDeadlock(t *testing.T) {
	t.Parallel()
	root, err := bootstrap.NewRoot(t.Context(), "127.0.0.1:0", handshake.RandomKey(), nil)
	require.NoError(t, err)
	defer root.Close()
	ticket := root.Ticket()
	monitor, err := bootstrap.NewMonitor(ticket.Key, 2)
	require.NoError(t, err)
	defer monitor.Close()
	ticket.Monitor = monitor.Port()
	for rank := range 2 {
		wait := stuck.Wait{Kind: stuck.Match, What: "a receive", Age: time.Minute, Peers: []int{1 - rank}, Awaited: true, Needed: true}
		leave, err := bootstrap.Enlist(t.Context(), ticket, rank, tcpnet.Network{}, func() []byte {
			defer func() { wait.Age = time.Millisecond }()
			return stuck.State{Waits: []stuck.Wait{wait}}.Encode()
		})
		require.NoError(t, err)
		defer leave()
	}

	in, stop := startInspector(monitor, 0)
	defer stop()
	in.ask("")
	report := <-in.reports
	assert.Contains(t, report, "rank 0: waiting 1ms for rank 1")
	assert.NotContains(t, report, "deadlock")
}
