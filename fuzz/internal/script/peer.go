package script

import (
	"bufio"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/tl"
)

// A Peer takes the place of a worker that has one lane. What it opens is closed when
// its test ends.
type Peer struct {
	// Hello is what the peer says of itself. A script may change it.
	Hello Hello
	// Key is the one in the peer's own address.
	Key [32]byte
	// Introduction is sent in wire-up if the peer dials, or read there, when Hello has [Reconnects].
	Introduction Introduction
	// OneHost is set if the lane's links are never replaced.
	OneHost bool

	tb       testing.TB
	name     string
	lane     tl.Lane
	listener net.Listener // nil until needed
}

// NewPeer opens a registered lane for a peer with a random identity.
func NewPeer(tb testing.TB, lane string) *Peer {
	tb.Helper()
	drivers := tl.Drivers()
	i := slices.IndexFunc(drivers, func(d tl.Driver) bool { return d.Name == lane })
	require.GreaterOrEqual(tb, i, 0, "no lane is registered as %q: import its package", lane)
	opened, err := drivers[i].Open(tl.Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(tb, err)

	p := &Peer{OneHost: drivers[i].OneHost, tb: tb, name: lane, lane: opened}
	if dialer, ok := opened.(tl.Dialer); ok {
		p.listener = dialer.Listener()
	}
	tb.Cleanup(func() {
		if p.listener != nil {
			p.listener.Close()
		}
		assert.NoError(tb, opened.Close())
	})
	var id [8]byte
	rand.Read(id[:])
	rand.Read(p.Key[:])
	p.Hello = Hello{Newest: Version, Oldest: Version, ID: le.Uint64(id[:]) | 1, Purpose: lane}
	return p
}

// MaxBody returns the length of the longest body that the peer's links carry.
func (p *Peer) MaxBody() int {
	if p.name == "tcp" {
		return MaxStreamBody
	}
	return p.lane.Costs().MaxBody
}

// Address returns the address at which a worker reaches the peer.
func (p *Peer) Address() Address {
	p.tb.Helper()
	a := Address{Version: 1, LocationVersion: 1, ID: p.Hello.ID, Key: p.Key, Lanes: []LaneAddress{{Name: p.name}}}
	if _, ok := p.lane.(tl.Dialer); ok {
		a.Lanes[0].At = p.listener.Addr().String()
		return a
	}
	if p.listener == nil {
		var err error
		p.listener, err = net.Listen("tcp", "127.0.0.1:0")
		require.NoError(p.tb, err)
	}
	at := netip.MustParseAddrPort(p.listener.Addr().String())
	a.IPs, a.Port = []netip.Addr{at.Addr()}, at.Port()
	return a
}

// Accept waits for a worker that was given the peer's Address.
func (p *Peer) Accept() *Conn {
	p.tb.Helper()
	defer time.AfterFunc(Patience, func() { p.listener.Close() }).Stop()
	conn, err := p.listener.Accept()
	require.NoError(p.tb, err)
	return p.newConn(conn, false)
}

// Dial connects to a worker's listener for the peer's lane.
func (p *Peer) Dial(to Address) *Conn {
	p.tb.Helper()
	i := slices.IndexFunc(to.Lanes, func(l LaneAddress) bool { return l.Name == p.name })
	require.GreaterOrEqual(p.tb, i, 0, "the worker's address lacks the lane")
	ctx, cancel := context.WithTimeout(p.tb.Context(), Patience)
	defer cancel()

	var conn net.Conn
	var err error
	if dialer, ok := p.lane.(tl.Dialer); ok {
		conn, err = dialer.Dial(ctx, to.Lanes[i].At)
	} else {
		loopback := slices.IndexFunc(to.IPs, netip.Addr.IsLoopback)
		require.GreaterOrEqual(p.tb, loopback, 0, "the worker does not listen on loopback")
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(to.IPs[loopback], to.Port).String())
	}
	require.NoError(p.tb, err)
	return p.newConn(conn, true)
}

// WireUp dials a worker and goes on until the lane's set-up is due.
func (p *Peer) WireUp(to Address) *Conn {
	p.tb.Helper()
	c := p.Dial(to)
	c.Prove(to)
	require.Equal(p.tb, VoteYes, c.Vote(to.ID, VoteYes), "the worker's vote")
	return c
}

// Link plays the lane's set-up, after two votes of yes.
func (c *Conn) Link() *Link {
	c.tb.Helper()
	if c.peer.name == "tcp" {
		return c.peer.newLink(&stream{conn: c.conn, in: bufio.NewReader(c.conn), out: bufio.NewWriter(c.conn)})
	}
	_ = c.conn.SetDeadline(time.Time{}) // if the connection has ended, Link says so
	ctx, cancel := context.WithTimeout(c.tb.Context(), Patience)
	defer cancel()
	link, err := c.peer.lane.Link(ctx, c.conn, c.dialed)
	require.NoError(c.tb, err)
	d := newLaneCarrier(link)
	l := c.peer.newLink(d)
	if d.Memory != nil {
		l.OneSided = &Memory{RemoteMemory: d.Memory, carrier: d}
	}
	l.Evicts, l.Mapper, l.bulk = d.Evictor != nil, d.Mapper, d.Bulk != nil
	return l
}
