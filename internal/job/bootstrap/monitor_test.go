package bootstrap

import (
	"context"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// monitored returns a monitor, and its RootInfo as a rank would get it.
func monitored(t *testing.T, size int) (*Monitor, RootInfo) {
	root, err := NewRoot(t.Context(), "127.0.0.1:0", handshake.RandomKey(), nil)
	require.NoError(t, err)
	defer root.Close()
	info := root.Info()
	m, err := NewMonitor(info.Key, size)
	require.NoError(t, err)
	t.Cleanup(m.Close)
	info.Monitor = m.Port()
	info, err = Unpack(info.Pack())
	require.NoError(t, err)
	require.Equal(t, []netip.Addr{netip.MustParseAddr("127.0.0.1")}, info.Where.Addrs)
	return m, info
}

func TestMonitorTellsPresencesApart(t *testing.T) {
	m, info := monitored(t, 3)
	answers := make(chan string, 2)
	conn, err := DialMonitor(t.Context(), info, 0, tcpnet.Network{}, func() []byte { return []byte(<-answers) })
	require.NoError(t, err)
	defer conn.Leave()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, Silent, m.Ask(ended)[0].Presence)

	conn1, err := DialMonitor(t.Context(), info, 1, tcpnet.Network{}, func() []byte { return nil })
	require.NoError(t, err)
	conn1.Leave()
	answers <- "stale"
	answers <- "fresh"
	replies := m.Ask(t.Context())
	assert.Equal(t, "fresh", string(replies[0].Body))
	assert.Equal(t, []Presence{Answered, Left, Absent}, []Presence{replies[0].Presence, replies[1].Presence, replies[2].Presence})
}

func TestMonitorRefusals(t *testing.T) {
	m, info := monitored(t, 2)
	register := func(info RootInfo, rank int) error {
		conn, err := DialMonitor(t.Context(), info, rank, tcpnet.Network{}, func() []byte { return nil })
		if err == nil {
			t.Cleanup(conn.Leave)
		}
		return err
	}
	require.NoError(t, register(info, 0))
	assert.Error(t, register(info, 0), "the place is taken")
	assert.Error(t, register(info, 2), "there is no such rank")
	info.Key = handshake.RandomKey()
	assert.ErrorIs(t, register(info, 1), handshake.ErrSecret)

	replies := m.Ask(t.Context())
	assert.Equal(t, []Presence{Answered, Absent}, []Presence{replies[0].Presence, replies[1].Presence})
}
