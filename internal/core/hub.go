package core

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// ErrWorkerClosed is the result of using a worker after its Close has begun.
var ErrWorkerClosed = fault.Newf(fault.ErrClosed, "the worker is closed")

// maxGone bounds how many ended connections a hub remembers.
const maxGone = 1 << 14

// Config holds a hub's settings.
type Config struct {
	ID              tagmatch.PeerID
	EagerLimit      int // negative: automatic
	PieceSize       int // zero: automatic
	Protocol        rndv.Protocol
	UnexpectedLimit int
	Liveness        time.Duration // zero: none
	Spin            time.Duration // negative: adaptive
	Logger          *slog.Logger
	Secret          []byte // the user's, which snapshots leave out
	// DeviceLane is nil if the worker has none.
	DeviceLane     device.Lane
	DeviceLaneName string
	// NoRejoin keeps a peer whose connection has ended from having another.
	NoRejoin bool
}

// A Hub is what a worker's connections share.
type Hub struct {
	*progress.Engine
	config Config
	closed bool

	scopes scopes
	budget budget

	conns map[tagmatch.PeerID]*Conn
	// ended has the connections that are over, oldest first. gone has the last of
	// them for each peer: while there is no newer one, a receive that names the
	// peer fails.
	ended []*Conn
	gone  map[tagmatch.PeerID]*Conn
	past  Traffic // of every connection that is over
	clock clock
	// forgotten is the last connection to drop out of ended with a loss that nobody
	// had been told of. It keeps the worker's Close from returning nil.
	forgotten *Conn

	spareSends    request.Pool
	spareReceives request.Pool
	spareCustom   request.Pool
	scratch       []byte
	stager        *stager // nil until a buffer is on a device
}

// NewHub starts a hub. Its lock is not held on return.
func NewHub(config Config) (*Hub, error) {
	engine, err := progress.New(config.Spin)
	if err != nil {
		return nil, err
	}
	return newHub(engine, config), nil
}

func newHub(engine *progress.Engine, config Config) *Hub {
	h := &Hub{
		Engine: engine,
		config: config,
		budget: newBudget(config.UnexpectedLimit),
		conns:  map[tagmatch.PeerID]*Conn{},
		gone:   map[tagmatch.PeerID]*Conn{},
	}
	h.scopes.init(h)
	return h
}

// StartCustom begins an operation that its starter completes.
func (h *Hub) StartCustom(canceller request.Canceller) request.Handle {
	return request.StartCustom(h.Engine, &h.spareCustom, canceller)
}

// Conns returns the connections that have not ended.
func (h *Hub) Conns() []*Conn { return slices.Collect(maps.Values(h.conns)) }

// Conn returns the connection to a peer, or nil. With NoRejoin it may be one that
// has ended, so that no peer is connected to twice.
func (h *Hub) Conn(peer tagmatch.PeerID) *Conn {
	if c := h.conns[peer]; c != nil || !h.config.NoRejoin {
		return c
	}
	return h.gone[peer]
}

// latest returns the newest connection to a peer, ended or not, or nil.
func (h *Hub) latest(peer tagmatch.PeerID) *Conn { return cmp.Or(h.conns[peer], h.gone[peer]) }

// Open makes a connection to a peer that has none. It takes sends at once, and
// holds them until it is given a link.
func (h *Hub) Open(peer tagmatch.PeerID) *Conn {
	c := newConn(h, peer)
	h.conns[peer] = c
	if h.closed {
		c.BeginClose()
	}
	return c
}

// Closing reports whether BeginClose has been called.
func (h *Hub) Closing() bool { return h.closed }

// BeginClose refuses new operations and begins to close every connection. It
// returns them, after those that ended earlier with a loss that nobody has been
// told of. It may be called again.
func (h *Hub) BeginClose() []*Conn {
	h.closed = true
	var conns []*Conn
	if h.forgotten != nil && h.forgotten.owesReport() {
		conns = append(conns, h.forgotten)
	}
	for _, c := range h.ended {
		if c.owesReport() {
			conns = append(conns, c)
		}
	}
	conns = slices.AppendSeq(conns, maps.Values(h.conns))
	for _, c := range conns {
		c.BeginClose()
	}
	return conns
}

// owesReport reports whether c has lost messages, and its user has not been told.
func (c *Conn) owesReport() bool { return c.closing.loss != nil && !c.closing.reported }

// Close fails the receives that are still posted, drops the messages that are
// still unmatched, and stops the engine. Every connection has ended. Close
// takes the lock itself.
func (h *Hub) Close() {
	h.Lock()
	for _, s := range append(h.scopes.all(), &h.scopes.unopened) {
		s.failReceives(ErrWorkerClosed, func(tagmatch.Selector) bool { return true })
		s.unexpected = tagmatch.Unexpected[*message]{}
	}
	h.budget.spare = [sizeClasses]spares[message]{}
	h.spareSends, h.spareReceives, h.scratch = request.Pool{}, request.Pool{}, nil
	h.clock.stop()
	st := h.stager
	if st != nil {
		st.stop()
	}
	h.stager = nil
	h.Unlock()
	h.Engine.Close()
	if st != nil {
		st.free(h.config.Logger)
	}
}

// mourn fails the receives, posted and to come, that name the peer of a
// connection that has ended.
func (h *Hub) mourn(c *Conn) {
	if errors.Is(c.ended, fault.ErrPeerFailed) {
		h.config.Logger.Warn("connection failed", "error", c.ended)
	}
	if len(h.ended) == maxGone {
		oldest := h.ended[0]
		if h.gone[oldest.peer] == oldest {
			delete(h.gone, oldest.peer)
		}
		if oldest.owesReport() {
			h.forgotten = oldest
		}
		h.ended[0], h.ended = nil, h.ended[1:]
	}
	for _, s := range h.scopes.open {
		if f := s.onEnd; f != nil {
			h.Post(progress.Func(func() { f(c) }))
		}
	}
	h.gone[c.peer] = c
	h.ended = append(h.ended, c)
	h.failNamed(c)
}

// failNamed fails the posted receives that name the peer of an ended connection.
func (h *Hub) failNamed(c *Conn) {
	for _, s := range h.scopes.open {
		s.connEnded(c)
	}
}

// deliverOwnMessages brings the messages that the worker has sent itself to the matcher.
// None is on its way once both ends of that link agree on the credit that is left, and on
// the number of the next announcement.
func (h *Hub) deliverOwnMessages() {
	c := h.conns[h.config.ID]
	for c != nil && c.ended == nil && (!c.out.queued.empty() || c.credit.have != c.credit.given || c.out.next != c.in.next) {
		h.Heat(&c.entry) // a Poll disarms it
		if !c.entry.Source.Poll() {
			return
		}
	}
}

// matchedReceives returns the pending receives that have matched a message.
func (h *Hub) matchedReceives() (receives []*receive) {
	for _, c := range h.conns {
		for m := range c.in.announced.All() {
			if m.receive != nil {
				receives = append(receives, m.receive)
			}
		}
	}
	if h.stager != nil {
		receives = h.stager.landing.appendTo(receives)
	}
	return receives
}

// watch has the engine poll the entry of a link that has been started.
func (h *Hub) watch(entry *progress.Entry, link tl.Link) error {
	if r, ok := link.(tl.Relayed); ok {
		entry.Relayed = r.Relayed()
	}
	if p, ok := link.(tl.Pollable); ok {
		fd, output := p.Descriptor()
		return h.AddWatched(entry, fd, output)
	}
	h.Add(entry)
	return nil
}

// stage returns room for n bytes, which are valid until the next call.
func (h *Hub) stage(n int) []byte {
	if len(h.scratch) < n {
		h.scratch = make([]byte, min(max(2*n, tl.MinBody), tl.MaxBody))
	}
	return h.scratch[:n]
}
