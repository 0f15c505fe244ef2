package bootstrap

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A Monitor lets a launcher question its ranks for as long as they run. Each rank
// keeps a connection to it, on which it also says which ranks its errors name.
type Monitor struct {
	port   uint16
	server *handshake.Server

	asking sync.Mutex // held throughout Ask
	round  uint32

	mu    sync.Mutex
	ranks []*monitoredRank // by rank; nil until it has connected
}

// A monitoredRank is the monitor's end of one rank's connection.
type monitoredRank struct {
	*channel
	answers chan answer // holds only the latest answer
	gone    event
	causes  map[int]bool // guarded by the monitor's mu
}

type answer struct {
	round uint32
	Reply
}

// A Presence says whether a rank is connected to the monitor and has answered.
type Presence uint8

// The presences.
const (
	Absent   Presence = iota // it has never connected
	Silent                   // it has not answered in time
	Answered                 // it has answered
	Left                     // it has hung up
)

// A Reply is the outcome of asking one rank.
type Reply struct {
	Presence Presence
	Body     []byte
	At       time.Time // when Body came
}

// NewMonitor starts a monitor on loopback for a job of size ranks. Its port belongs in
// the job's [RootInfo].
func NewMonitor(key handshake.Key, size int) (*Monitor, error) {
	l, err := tcpnet.Network{}.Listen("127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("starting the job's monitor: %w", err)
	}
	m := &Monitor{port: tcpnet.Locate(l).Port, ranks: make([]*monitoredRank, size)}
	m.server = handshake.Serve(l, key, hello(0), nil, m.serve)
	return m, nil
}

// Port returns the port on which the monitor listens.
func (m *Monitor) Port() uint16 { return m.port }

// Close hangs up on every rank and frees all that the monitor holds.
func (m *Monitor) Close() { m.server.Close() }

func (m *Monitor) serve(ctx context.Context, conn net.Conn, peer handshake.Hello) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if peer.Purpose != purpose {
		return
	}
	c := &monitoredRank{channel: &channel{conn: conn}, answers: make(chan answer, 1), gone: make(event), causes: map[int]bool{}}
	defer c.gone.fire()
	if rank, err := c.receiveNumbered(kindRegister); err != nil || !m.register(rank, c) {
		return
	}
	for {
		k, message, err := c.receive()
		d := decoder{rest: message}
		n := d.uint32()
		switch {
		case err != nil:
			return
		case d.err != nil:
		case k == kindAnswer:
			select {
			case <-c.answers:
			default:
			}
			c.answers <- answer{n, Reply{Answered, d.rest, time.Now()}}
		case k == kindCause && uint64(n) < uint64(len(m.ranks)):
			m.mu.Lock()
			c.causes[int(n)] = true
			m.mu.Unlock()
		case k == kindRecovered:
			m.mu.Lock()
			clear(c.causes)
			m.mu.Unlock()
		}
	}
}

// Forget drops what is known of a rank, whose replacement is about to start.
func (m *Monitor) Forget(rank int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ranks[rank] = nil
}

// Causes returns the ranks that a rank has reported with [MonitorConn.ReportCause]. It first
// waits until that rank has hung up or ctx ends.
func (m *Monitor) Causes(ctx context.Context, rank int) []int {
	m.mu.Lock()
	c := m.ranks[rank]
	m.mu.Unlock()
	if c == nil {
		return nil
	}
	select {
	case <-c.gone:
	case <-ctx.Done():
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(maps.Keys(c.causes))
}

// register records c as the connection of a rank, unless the rank is invalid or already
// connected. It sends the acknowledgement under the lock, so that no question precedes it.
func (m *Monitor) register(rank uint32, c *monitoredRank) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if uint64(rank) >= uint64(len(m.ranks)) || m.ranks[rank] != nil && !m.ranks[rank].gone.happened() {
		return false
	}
	m.ranks[rank] = c
	return c.sendNumbered(kindRegister, rank, nil) == nil // so short a write cannot block
}

// Ask questions every rank, and returns their replies by rank once all have come or
// ctx has ended.
func (m *Monitor) Ask(ctx context.Context) []Reply {
	m.asking.Lock()
	defer m.asking.Unlock()
	m.round++
	replies := make([]Reply, len(m.ranks))
	var wg sync.WaitGroup
	m.mu.Lock()
	for rank, c := range m.ranks {
		if c != nil {
			wg.Go(func() { replies[rank] = c.ask(ctx, m.round) })
		}
	}
	m.mu.Unlock()
	wg.Wait()
	return replies
}

func (c *monitoredRank) ask(ctx context.Context, round uint32) Reply {
	_ = c.conn.SetWriteDeadline(time.Now().Add(grace))
	_ = c.sendNumbered(kindQuestion, round, nil) // a failure shows as silence or a hang-up
	for {
		select {
		case a := <-c.answers:
			if a.round == round {
				return a.Reply
			}
		case <-c.gone:
			return Reply{Presence: Left}
		case <-ctx.Done():
			return Reply{Presence: Silent}
		}
	}
}

// sendNumbered sends a message that begins with a rank or a round.
func (c *channel) sendNumbered(k kind, n uint32, rest []byte) error {
	return c.send(k, append(binary.LittleEndian.AppendUint32(nil, n), rest...))
}

// receiveNumbered returns the number in the next such message of one kind. It passes over other kinds,
// which are for later versions.
func (c *channel) receiveNumbered(want kind) (uint32, error) {
	for {
		k, message, err := c.receive()
		if err != nil {
			return 0, err
		}
		if k == want {
			d := decoder{rest: message}
			n := d.uint32()
			return n, d.err
		}
	}
}
