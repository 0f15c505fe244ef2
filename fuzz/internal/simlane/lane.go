package simlane

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/worker"
)

// The names of the lane, and of the one that [Config.SecondLane] adds.
const (
	Name       = "sim"
	SecondName = "sim2"
)

// A networkHandler is the handler of a worker's logger, which is all that a driver learns
// of its worker. It lets any number of networks run side by side.
type networkHandler struct {
	slog.Handler
	network *Network
}

var register = sync.OnceFunc(func() {
	for i, name := range []string{SecondName, Name} {
		tl.Register(tl.Driver{Name: name, Priority: i, Open: func(c tl.Config) (tl.Lane, error) {
			handler := c.Logger.Handler()
			if queue, ok := handler.(interface{ Unwrap() slog.Handler }); ok {
				handler = queue.Unwrap()
			}
			b, ok := handler.(networkHandler)
			if !ok {
				return nil, errors.New("the worker is not part of a simulation")
			}
			return b.network.open(name, c)
		}})
	}
})

// Options put a worker on the network's lanes, and on no others.
func (n *Network) Options() []worker.Option {
	register()
	lanes := []string{Name}
	if n.config.SecondLane {
		lanes = append(lanes, SecondName)
	}
	return []worker.Option{worker.WithLanes(lanes...), worker.WithLogger(slog.New(networkHandler{slog.DiscardHandler, n}))}
}

// A lane borrows its connections, which serve the handshake alone, from a self lane.
type lane struct {
	tl.Dialer
	io.Closer
	network *Network
	name    string
}

// Open opens a lane on the network.
func (n *Network) Open(c tl.Config) (tl.Lane, error) { return n.open(Name, c) }

func (n *Network) open(name string, c tl.Config) (tl.Lane, error) {
	drivers := tl.Drivers()
	self, err := drivers[slices.IndexFunc(drivers, func(d tl.Driver) bool { return d.Name == "self" })].Open(c)
	if err != nil {
		return nil, err
	}
	return lane{self.(tl.Dialer), self, n, name}, nil
}

func (l lane) Costs() tl.Costs { return l.network.costs(l.name) }

func (l lane) Dial(ctx context.Context, address string) (net.Conn, error) {
	l.network.delay()
	return l.Dialer.Dial(ctx, address)
}

func (l lane) Link(ctx context.Context, conn net.Conn, dialed bool) (tl.Link, error) {
	defer conn.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	n, release := l.network, handshake.Bind(ctx, conn)
	var end uint32
	var err error
	if dialed {
		end = n.addLink(l.name)
		err = binary.Write(conn, binary.LittleEndian, end+1)
	} else {
		err = binary.Read(conn, binary.LittleEndian, &end)
	}
	if ended := release(); err != nil {
		return nil, cmp.Or(ended, err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ends[end].withAbilities(), nil
}

func (l *link) withAbilities() tl.Link {
	switch c := l.network.config; {
	case l.lane == SecondName && c.Flusher:
		return struct {
			tl.Link
			tl.Flusher
		}{l, flusher{l}}
	case l.lane == SecondName:
		return struct{ tl.Link }{l}
	case c.Mover && c.Flusher:
		return flushingBackgroundLink{backgroundLink{l}, flusher{l}}
	case c.Mover:
		return backgroundLink{l}
	case c.Bulk:
		return &bulkLink{flusher: flusher{l}}
	case c.Flusher:
		return flusher{l}
	}
	return l
}

// addLink returns the index of the dialer's end.
func (n *Network) addLink(lane string) uint32 {
	n.mu.Lock()
	defer n.mu.Unlock()
	first := len(n.ends)
	a, b := n.newEnds(first, 0)
	a.owner, b.owner, a.lane, b.lane = a, b, lane, lane
	n.ends = append(n.ends, a, b)
	for i := uint64(1); n.config.Bulk && lane == Name && i <= bulkStreams; i++ {
		x, y := n.newEnds(first, i)
		x.owner, y.owner = a, b
		a.streams, b.streams = append(a.streams, x), append(b.streams, y)
	}
	return uint32(first)
}

func (n *Network) newEnds(first int, stream uint64) (a, b *link) {
	end := func(i int) *link {
		return &link{network: n, index: i, rand: rand.New(rand.NewPCG(n.config.Seed, stream<<32+uint64(i)+1))}
	}
	a, b = end(first), end(first+1)
	a.peer, b.peer = b, a
	return a, b
}
