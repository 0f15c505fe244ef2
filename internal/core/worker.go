package core

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/staging"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// ErrWorkerClosed is the result of using a worker after its Close has begun.
var ErrWorkerClosed = fault.Newf(endpoint.ErrClosed, "the worker is closed")

// maxGone bounds how many ended connections a worker remembers.
const maxGone = 1 << 14

// Config holds a worker's settings.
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

// A Worker is what a worker's connections share.
type Worker struct {
	*progress.Engine
	config Config
	closed bool

	background runner

	scopes scopes
	budget budget

	sessions map[tagmatch.PeerID]*Session
	// ended has the connections that are over, oldest first. gone has the last of
	// them for each peer: while there is no newer one, a receive that names the
	// peer fails.
	ended []*Session
	gone  map[tagmatch.PeerID]*Session
	past  Traffic // of every connection that is over
	clock clock
	// forgotten is the last connection to drop out of ended with a loss that nobody
	// had been told of. It keeps the worker's Close from returning nil.
	forgotten *Session

	spareSends    request.Pool
	spareReceives request.Pool
	spareCustom   request.Pool
	scratch       []byte
	stager        *staging.Stager // nil until a buffer is on a device
	flushing      list[receive]   // see deviceTarget
}

// NewWorker starts a worker. Its lock is not held on return.
func NewWorker(config Config) (*Worker, error) {
	engine, err := progress.New(config.Spin)
	if err != nil {
		return nil, err
	}
	return newWorker(engine, config), nil
}

func newWorker(engine *progress.Engine, config Config) *Worker {
	h := &Worker{
		Engine:     engine,
		background: &goroutines{lock: engine},
		config:     config,
		budget:     newBudget(config.UnexpectedLimit),
		sessions:   map[tagmatch.PeerID]*Session{},
		gone:       map[tagmatch.PeerID]*Session{},
	}
	h.scopes.init(h)
	return h
}

// StartCustom begins an operation that its starter completes.
func (h *Worker) StartCustom(canceller request.Canceller) request.Handle {
	return request.StartCustom(h.Engine, &h.spareCustom, canceller)
}

// Sessions returns the connections that have not ended.
func (h *Worker) Sessions() []*Session { return slices.Collect(maps.Values(h.sessions)) }

// Session returns the connection to a peer, or nil. With NoRejoin it may be one that
// has ended, so that no peer is connected to twice.
func (h *Worker) Session(peer tagmatch.PeerID) *Session {
	if c := h.sessions[peer]; c != nil || !h.config.NoRejoin {
		return c
	}
	return h.gone[peer]
}

// latest returns the newest connection to a peer, ended or not, or nil.
func (h *Worker) latest(peer tagmatch.PeerID) *Session { return cmp.Or(h.sessions[peer], h.gone[peer]) }

// Open makes a connection to a peer that has none. It takes sends at once, and
// holds them until it is given a link.
func (h *Worker) Open(peer tagmatch.PeerID) *Session {
	c := newSession(h, peer)
	h.sessions[peer] = c
	if h.closed {
		c.BeginClose()
	}
	return c
}

// Closing reports whether BeginClose has been called.
func (h *Worker) Closing() bool { return h.closed }

// BeginClose refuses new operations and begins to close every connection. It
// returns them, after those that ended earlier with a loss that nobody has been
// told of. It may be called again.
func (h *Worker) BeginClose() []*Session {
	h.closed = true
	var sessions []*Session
	if h.forgotten != nil && h.forgotten.owesReport() {
		sessions = append(sessions, h.forgotten)
	}
	for _, c := range h.ended {
		if c.owesReport() {
			sessions = append(sessions, c)
		}
	}
	sessions = slices.AppendSeq(sessions, maps.Values(h.sessions))
	for _, c := range sessions {
		c.BeginClose()
	}
	return sessions
}

// owesReport reports whether c has lost messages, and its user has not been told.
func (c *Session) owesReport() bool { return c.closing.loss != nil && !c.closing.reported }

// Close fails the receives that are still posted, drops the messages that are
// still unmatched, and stops the engine. Every connection has ended. Close
// takes the lock itself.
func (h *Worker) Close() {
	h.background.wait()
	h.Lock()
	for _, s := range append(h.scopes.all(), &h.scopes.unopened) {
		s.failReceives(ErrWorkerClosed, func(tagmatch.Selector) bool { return true })
		s.unexpected = tagmatch.Unexpected[*message]{}
	}
	h.budget.spare = [sizeClasses]spares[message]{}
	h.spareSends, h.spareReceives, h.scratch = request.Pool{}, request.Pool{}, nil
	h.clock.stop()
	st := h.stager
	h.stager = nil
	h.Unlock()
	if st != nil {
		h.closeStager(st)
	}
	h.Engine.Close()
}

// mourn fails the receives, posted and to come, that name the peer of a
// connection that has ended.
func (h *Worker) mourn(c *Session) {
	if errors.Is(c.ended, endpoint.ErrPeerFailed) {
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
func (h *Worker) failNamed(c *Session) {
	for _, s := range h.scopes.open {
		s.connEnded(c)
	}
}

// deliverOwnMessages brings the messages that the worker has sent itself to the matcher.
// None is on its way once both ends of that link agree on the credit that is left, and on
// the number of the next announcement.
func (h *Worker) deliverOwnMessages() {
	c := h.sessions[h.config.ID]
	for c != nil && c.ended == nil && (!c.out.queued.empty() || c.credit.have != c.credit.given || c.out.next != c.in.next) {
		if c.primary == nil || !c.primary.pollNow() {
			return
		}
	}
}

// matchedReceives returns the pending receives that have matched a message.
func (h *Worker) matchedReceives() (receives []*receive) {
	for _, c := range h.sessions {
		for m := range c.in.announced.All() {
			if m.receive != nil {
				receives = append(receives, m.receive)
			}
		}
	}
	return h.flushing.appendTo(receives)
}

// staging returns the worker's stager, which is made on first use.
func (h *Worker) staging() *staging.Stager {
	if h.stager == nil {
		h.stager = staging.New(h.Engine, h.background.run)
	}
	return h.stager
}

// closeStager ends the receives that wait for a device, and frees the stager's memory.
// Every other operation has ended. It takes the lock itself.
func (h *Worker) closeStager(st *staging.Stager) {
	h.Lock()
	for _, r := range h.flushing.appendTo(nil) {
		r.device.abandon(ErrWorkerClosed)
	}
	idle := st.Idle()
	h.Unlock()
	<-idle
	h.background.wait()
	h.Lock()
	st.Stop()
	h.Unlock()
	st.Free(h.config.Logger)
}

// scratchBytes returns room for n bytes, which are valid until the next call.
func (h *Worker) scratchBytes(n int) []byte {
	if len(h.scratch) < n {
		h.scratch = make([]byte, min(max(2*n, tl.MinBody), tl.MaxBody))
	}
	return h.scratch[:n]
}
