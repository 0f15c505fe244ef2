package quic

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A counter that misses a packet for this many ticks is taken to be wrong, as it is after
// quic-go has probed another address of the peer. A stop of this process is one tick.
const (
	// A counter that has not seen an awaited packet after counterTicks is taken to be wrong, and
	// is reset. That happens after quic-go has probed another address of the peer. The wait is in
	// ticks so that a stop of this process, however long, counts as one.
	counterTicks = 10
	counterTick  = 200 * time.Millisecond
)

// A counter counts the bytes that a socket has sent for one connection.
//
// A stream's Write returns while quic-go still has the packets in a queue. But quic-go
// counts the bytes that it has packed, and sends them in order, so the two counts
// together tell when a packet has left the process.
type counter struct {
	to    netip.AddrPort
	bytes atomic.Uint64
	grown [streamCount]chan struct{} // signalled when bytes grows; one for each stream's writer
}

// A counterKey finds the counter in a connection's context.
type counterKey struct{}

// counters holds the counters of a socket's connections, by the peer's address.
type counters struct {
	mu sync.RWMutex
	to map[netip.AddrPort][]*counter
}

func addrPort(a net.Addr) netip.AddrPort {
	udp, _ := a.(*net.UDPAddr)
	p := udp.AddrPort()
	return netip.AddrPortFrom(p.Addr().Unmap().WithZone(""), p.Port())
}

// open starts a counter, which counts until drop is called.
func (ts *counters) open(ctx context.Context, to net.Addr) (_ context.Context, drop func()) {
	t := &counter{to: addrPort(to)}
	for i := range t.grown {
		t.grown[i] = make(chan struct{}, 1)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.to == nil {
		ts.to = map[netip.AddrPort][]*counter{}
	}
	ts.to[t.to] = append(ts.to[t.to], t)
	return context.WithValue(ctx, counterKey{}, t), func() {
		ts.mu.Lock()
		defer ts.mu.Unlock()
		ts.to[t.to] = slices.DeleteFunc(ts.to[t.to], func(other *counter) bool { return other == t })
		if len(ts.to[t.to]) == 0 {
			delete(ts.to, t.to)
		}
	}
}

func (ts *counters) count(to net.Addr, n int) {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	for _, t := range ts.to[addrPort(to)] {
		t.bytes.Add(uint64(n))
		for _, grown := range t.grown {
			select {
			case grown <- struct{}{}:
			default:
			}
		}
	}
}

// notePacket is the stream's limiter, and sets no limit. It is called as a packet is
// being filled, so the connection's count does not yet include that packet.
func (p *pipe) notePacket(room int) int {
	p.lastPacket.Store(p.conn.quic.ConnectionStats().BytesSent)
	return room
}

// awaitSent returns once the stream's last packet has left the process.
func (p *pipe) awaitSent() error {
	c, t, start := p.conn, p.conn.counter, p.lastPacket.Load()
	if addrPort(c.quic.RemoteAddr()) != t.to {
		return nil // the peer has moved, and the counter has stopped
	}
	clock := time.NewTicker(counterTick)
	defer clock.Stop()
	for ticks := 0; t.bytes.Load() <= start; {
		select {
		case <-p.grown:
		case <-clock.C:
			ticks++
			if ticks == counterTicks {
				t.bytes.Store(c.quic.ConnectionStats().BytesSent)
				return nil
			}
		case <-c.closing:
			return net.ErrClosed
		case <-c.quic.Context().Done():
			return context.Cause(c.quic.Context())
		}
	}
	return nil
}
