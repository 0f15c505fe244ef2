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

// monitored returns a monitor, and its ticket as a rank would get it.
func monitored(t *testing.T, size int) (*Monitor, Ticket) {
	root, err := NewRoot(t.Context(), "127.0.0.1:0", handshake.RandomKey(), nil)
	require.NoError(t, err)
	defer root.Close()
	ticket := root.Ticket()
	m, err := NewMonitor(ticket.Key, size)
	require.NoError(t, err)
	t.Cleanup(m.Close)
	ticket.Monitor = m.Port()
	ticket, err = Unpack(ticket.Pack())
	require.NoError(t, err)
	require.Equal(t, []netip.Addr{netip.MustParseAddr("127.0.0.1")}, ticket.Where.Addrs)
	return m, ticket
}

func TestMonitorTellsPresencesApart(t *testing.T) {
	m, ticket := monitored(t, 3)
	answers := make(chan string, 2)
	enlistment, err := Enlist(t.Context(), ticket, 0, tcpnet.Network{}, func() []byte { return []byte(<-answers) })
	require.NoError(t, err)
	defer enlistment.Leave()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Equal(t, Silent, m.Ask(ended)[0].Presence)

	enlistment1, err := Enlist(t.Context(), ticket, 1, tcpnet.Network{}, func() []byte { return nil })
	require.NoError(t, err)
	enlistment1.Leave()
	answers <- "stale"
	answers <- "fresh"
	replies := m.Ask(t.Context())
	assert.Equal(t, "fresh", string(replies[0].Body))
	assert.Equal(t, []Presence{Answered, Left, Absent}, []Presence{replies[0].Presence, replies[1].Presence, replies[2].Presence})
}

func TestMonitorRefusals(t *testing.T) {
	m, ticket := monitored(t, 2)
	enlist := func(ticket Ticket, rank int) error {
		enlistment, err := Enlist(t.Context(), ticket, rank, tcpnet.Network{}, func() []byte { return nil })
		if err == nil {
			t.Cleanup(enlistment.Leave)
		}
		return err
	}
	require.NoError(t, enlist(ticket, 0))
	assert.Error(t, enlist(ticket, 0), "the place is taken")
	assert.Error(t, enlist(ticket, 2), "there is no such rank")
	ticket.Key = handshake.RandomKey()
	assert.ErrorIs(t, enlist(ticket, 1), handshake.ErrSecret)

	replies := m.Ask(t.Context())
	assert.Equal(t, []Presence{Answered, Absent}, []Presence{replies[0].Presence, replies[1].Presence})
}
