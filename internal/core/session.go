package core

import (
	"context"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/hashtab"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// A Session is a worker's state for one peer: the order of messages, credit, transfers,
// liveness and closing. Its frames travel on paths, of which it has none before Attach
// and after the end.
type Session struct {
	worker *Worker
	peer   tagmatch.PeerID
	public handle.Endpoint

	primary  *path // nil while the session has no path
	rails    rails
	lane     string
	refusals []*endpoint.LaneError
	policy   rndv.Policy

	// work is set while pump may have something to do, and blocked if all
	// of that waits for room in a link.
	work, blocked bool
	// held is set while the primary link may hold frames that it has accepted.
	held bool
	// inputPaused counts the receives that cannot take more bytes for now.
	inputPaused int
	// control holds frames that wait for room; they go ahead of everything.
	control []frame

	out      outgoing
	in       incoming
	credit   credit
	bulk     bulk
	remote   remote
	devices  devices
	traffic  Traffic
	liveness liveness
	closing  closing
	lifetime

	// breach is set while a link delivers, to end the session when its Poll returns.
	breach error
}

// outgoing holds a session's pending sends.
type outgoing struct {
	refusal   error                // why new sends fail, once they do
	pending   int                  // sends accepted and not complete
	next      uint64               // the number of the next announcement
	queued    list[send]           // not begun, in order
	announced hashtab.Table[*send] // by transfer number
	pushing   list[send]           // announced, with something to send or write
	unflushed list[send]           // wholly accepted by the link, maybe held there
}

// incoming holds the messages that the peer has announced, and their receives.
type incoming struct {
	next      uint64                  // the number of the next announcement
	announced hashtab.Table[*message] // by transfer number, matched or not
	granting  list[receive]           // matched, with the grant still to send
	pulling   list[receive]           // granted, with something to read or send
}

// lifetime tells other goroutines how far a session has come.
type lifetime struct {
	wanting  context.Context // see Session.Wanting
	stopWant context.CancelFunc

	greeted bool          // the peer's first Credit frame has come
	ready   chan struct{} // is closed then

	ended  error           // nil until the session is over, and then says why
	ctx    context.Context // ends then
	cancel context.CancelCauseFunc

	released chan struct{} // is closed once the primary link is, and every operation has ended
}

type frame struct {
	header tl.Header
	body   []byte
}

func newSession(h *Worker, peer tagmatch.PeerID) *Session {
	c := &Session{worker: h, peer: peer}
	c.ready, c.released = make(chan struct{}), make(chan struct{})
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.wanting, c.stopWant = context.WithCancel(c.ctx)
	c.public = handle.Endpoint{Peer: peer, Session: (*locked)(c)}
	c.credit.asked = true
	return c
}

// Worker returns the connection's worker. It needs no lock.
func (c *Session) Worker() *Worker { return c.worker }

// Peer returns the other worker's identity. It needs no lock.
func (c *Session) Peer() tagmatch.PeerID { return c.peer }

// Context returns a context that ends with the connection. It needs no lock.
func (c *Session) Context() context.Context { return c.ctx }

// Wanting returns a context that ends when the connection no longer wants a
// link: it has one, has ended, or is closing with nothing to send. Whoever is
// dialing then stops, and calls Fail if there is still no link. It needs no lock.
func (c *Session) Wanting() context.Context { return c.wanting }

// Ready returns a channel that is closed once a frame has come from the peer.
// It needs no lock.
func (c *Session) Ready() <-chan struct{} { return c.ready }

// Lane returns the name of the lane that carries frames, which is empty before Attach.
func (c *Session) Lane() string { return c.lane }

// Usable reports whether the connection takes new sends.
func (c *Session) Usable() bool { return c.out.refusal == nil }

// An Attachment is the outcome of wire-up.
type Attachment struct {
	Link     tl.Link
	Lane     string
	Costs    tl.Costs
	Liveness time.Duration // the peer's limit
	Refusals []*endpoint.LaneError
	Devices  bool // both workers have a device lane
	SameUser bool // they do, and the peer is known to run under this process's user id
	// AskRails, if set, is called once rails would be of use, perhaps during
	// delivery. It may have AddRail called later.
	AskRails func(*Session)
}

// Attach gives the connection its link, which it takes over whatever happens.
func (c *Session) Attach(a Attachment) {
	if c.ended != nil {
		c.worker.closeLink(a.Link)
		return
	}
	c.stopWant()
	config := &c.worker.config
	c.lane, c.refusals, c.rails.request = a.Lane, a.Refusals, a.AskRails
	c.devices.shared, c.devices.sameUser = a.Devices, a.SameUser
	p, err := c.newPath(a.Link, a.Costs.PollsKernel, nil)
	c.primary, c.bulk.channel = p, p.Bulk
	if p.Memory == nil {
		a.Costs.OneSidedBandwidth = 0
	}
	c.policy = rndv.NewPolicy(a.Costs, config.EagerLimit, config.PieceSize, config.Protocol)
	if err != nil {
		c.Fail(err)
		return
	}
	config.Logger.Debug("connected", "peer", c.peer, "lane", c.lane)
	c.watchLiveness(a.Liveness)
	c.answerAsk(0)
	c.pump()
	c.worker.HandOff()
}

// errorf makes an error that names the peer and the lane.
func (c *Session) errorf(format string, args ...any) error {
	return &endpoint.PeerError{Peer: c.peer, Lane: c.lane, Err: fmt.Errorf(format, args...)}
}

// emit offers a frame to the link.
func (c *Session) emit(h tl.Header, body []byte) bool {
	race.Sync()
	if !c.primary.link.Send(h, body) {
		return false
	}
	c.accepted()
	return true
}

// accepted notes that the link has taken a frame.
func (c *Session) accepted() {
	if c.primary.Flusher != nil {
		c.held, c.work, c.blocked = true, true, false
	}
}

// post queues a control frame.
func (c *Session) post(h tl.Header) {
	c.control = append(c.control, frame{header: h})
	c.schedule()
}

// schedule has the pump run soon.
func (c *Session) schedule() {
	c.work, c.blocked = true, false
	if c.primary != nil {
		c.primary.heat()
	}
}
