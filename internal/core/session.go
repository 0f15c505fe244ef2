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

	// work is set while Session.process may have something to do, and blocked if all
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
	recovery *recovery // nil unless the session can outlive its paths
	lifetime

	activeOut activeOut
	activeIn  activeIn
	accessing accessing
	serving   serving

	// fatal is set while a link delivers, to end the session when its Poll returns.
	fatal error
}

// outgoing holds a session's pending sends.
type outgoing struct {
	refusal         error                // why new sends fail, once they do
	pending         int                  // sends and accesses that were accepted and are not complete
	next            uint64               // the number of the next announcement
	needsConfirming bool                 // some message has begun that is not a call or a reply
	queued          list[send]           // not begun, in order
	announced       hashtab.Table[*send] // by transfer number
	active          list[send]           // announced, with something to send or write
	unflushed       list[send]           // wholly accepted by the link, maybe held there
	unconfirmed     list[send]           // delivered, in a session whose receiver confirms that
}

// incoming holds the messages that the peer has announced, and their receives.
type incoming struct {
	next         uint64                  // the number of the next announcement
	announced    hashtab.Table[*message] // by transfer number, matched or not
	records      int                     // of the peer's messages, held or announced
	granted      int                     // receives whose grants have gone
	prefetchable list[message]           // short, unmatched and not granted, oldest first
	granting     list[receive]           // matched, with the grant still to send
	active       list[receive]           // granted, with something to read or send
}

// lifetime tells other goroutines how far a session has come.
type lifetime struct {
	dialing     context.Context // see Session.DialContext
	stopDialing context.CancelFunc

	gotCredit bool          // the peer's first Credit frame has come
	ready     chan struct{} // is closed then

	ended  error           // nil until the session is over, and then says why
	ctx    context.Context // ends then
	cancel context.CancelCauseFunc

	released chan struct{} // is closed once the primary link is, and every operation has ended
}

type frame struct {
	header tl.Header
	body   []byte
}

func newSession(w *Worker, peer tagmatch.PeerID) *Session {
	sess := &Session{worker: w, peer: peer}
	sess.ready, sess.released = make(chan struct{}), make(chan struct{})
	sess.ctx, sess.cancel = context.WithCancelCause(context.Background())
	sess.dialing, sess.stopDialing = context.WithCancel(sess.ctx)
	sess.public = handle.Endpoint{Peer: peer, Session: (*locked)(sess)}
	sess.credit.asked, sess.activeIn.node.item = true, sess
	return sess
}

// Worker returns the session's worker. It needs no lock.
func (sess *Session) Worker() *Worker { return sess.worker }

// Peer returns the other worker's identity. It needs no lock.
func (sess *Session) Peer() tagmatch.PeerID { return sess.peer }

// Context returns a context that ends with the session. It needs no lock.
func (sess *Session) Context() context.Context { return sess.ctx }

// DialContext returns a context that ends when the session no longer wants a
// link: it has one, has ended, or is closing with nothing to send. Whoever is
// dialing then stops, and calls Fail if there is still no link. It needs no lock.
func (sess *Session) DialContext() context.Context { return sess.dialing }

// Ready returns a channel that is closed once a frame has come from the peer.
// It needs no lock.
func (sess *Session) Ready() <-chan struct{} { return sess.ready }

// Lane returns the name of the lane that carries frames, which is empty before Attach.
func (sess *Session) Lane() string { return sess.lane }

// Usable reports whether the session takes new sends.
func (sess *Session) Usable() bool { return sess.out.refusal == nil }

// An Attachment is the result of wire-up.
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
	// Reconnector is nil if the session is to end with this link.
	Reconnector Reconnector
	Name        string // of the link, for errors, logs and snapshots
}

// Attach gives the session its first link, which it takes over whatever happens. It also
// begins a broken session again, if nothing has been heard on it.
func (sess *Session) Attach(a Attachment) {
	w := sess.worker
	if sess.ended != nil {
		w.closeLink(a.Link)
		return
	}
	sess.stopDialing()
	if sess.recovery != nil {
		sess.recovery.stop(w)
		sess.primary.detach()
		sess.recovery, sess.credit.unsent = nil, sess.credit.given
	}
	if a.Reconnector != nil {
		sess.recovery = sess.newRecovery(&a)
	}
	sess.refusals = a.Refusals
	sess.devices.shared, sess.devices.sameUser = a.Devices, a.SameUser
	if !sess.install(&a) {
		return
	}
	w.config.Logger.Debug("connected", "peer", sess.peer, "lane", sess.lane)
	sess.watchLiveness(a.Liveness)
	sess.answerAsk(0)
	sess.process()
	w.HandOff()
}

// install makes a link the primary one. It reports false if that has ended the session.
func (sess *Session) install(a *Attachment) bool {
	config, rc := &sess.worker.config, sess.recovery
	sess.lane, sess.rails.request = a.Lane, a.AskRails
	p, err := sess.newPath(a.Link, a.Costs.PollsKernel, nil)
	sess.primary, sess.bulk.channel = p, p.Bulk
	if p.Memory == nil {
		a.Costs.OneSidedBandwidth = 0
	}
	if rc == nil {
		sess.policy = rndv.NewPolicy(a.Costs, config.EagerLimit, config.PieceSize, config.Protocol)
	} else {
		sess.policy = rndv.NewPolicy(a.Costs, rc.eagerLimit, config.PieceSize, config.Protocol)
		rc.eagerLimit = sess.policy.EagerLimit()
		rc.linkCtx, rc.endLink = context.WithCancel(sess.ctx)
	}
	if err != nil {
		sess.Fail(err)
	}
	return err == nil
}

// errorf makes an error that names the peer and the lane.
func (sess *Session) errorf(format string, args ...any) error {
	return &endpoint.PeerError{Peer: sess.peer, Lane: sess.lane, Err: fmt.Errorf(format, args...)}
}

// emit offers a frame to the link.
func (sess *Session) emit(h tl.Header, body []byte) bool {
	race.Sync()
	if !sess.primary.link.Send(h, body) {
		return false
	}
	sess.accepted()
	return true
}

// accepted notes that the link has taken a frame.
func (sess *Session) accepted() {
	if sess.primary.Flusher != nil {
		sess.held, sess.work, sess.blocked = true, true, false
	}
}

// post queues a control frame.
func (sess *Session) post(h tl.Header) {
	sess.control = append(sess.control, frame{header: h})
	sess.schedule()
}

// tell queues a control frame that the peer does not need once the session is over. It keeps body.
func (sess *Session) tell(h tl.Header, body []byte) {
	if sess.ended == nil && !sess.closing.sentAck {
		sess.control = append(sess.control, frame{h, body})
		sess.schedule()
	}
}

// schedule has Session.process run soon.
func (sess *Session) schedule() {
	sess.work, sess.blocked = true, false
	if sess.primary != nil {
		sess.primary.markHot()
	}
}
