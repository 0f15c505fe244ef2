package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/peeruser"
	"github.com/tagwire/tagwire/tagmatch"
)

// Wire-up turns an authenticated connection into a peer's one link. The dialer
// first says why it passed over better lanes: a count byte, then two short
// strings for each. If the link can be replaced later, it adds what that needs; see
// reconnect.go. Then the sides vote, a byte each, the lower identity first.
// After two votes of yes the lane takes the connection over.
//
// A side that votes yes holds a claim on the peer until the attempt is over, and
// a claim is exclusive. So when both sides dial at once, the lower one picks
// whichever connection reaches it first, and votes busy on the other. Nobody
// waits for a claim while holding one that the other side wants.
type vote byte

const (
	voteYes     vote = iota + 1
	voteBusy         // there is a link to this peer already
	voteClosed       // the worker is closing
	voteNoLane       // it does not offer the lane here
	voteGivenUp      // its one connection to this peer has ended, or the session to be resumed has
)

var (
	errBusy    = errors.New("an earlier connection between the two workers has not ended")
	errGivenUp = errors.New("the peer has given up on this connection, after its own attempt to make it failed")
)

func (v vote) err() error {
	switch v {
	case voteYes:
		return nil
	case voteBusy:
		return errBusy
	case voteClosed:
		return endpoint.ErrPeerClosed
	case voteNoLane:
		return errPeerLacksLane
	case voteGivenUp:
		return errGivenUp
	default:
		return fmt.Errorf("%w: unknown vote %d in wire-up", endpoint.ErrProtocol, v)
	}
}

// A candidate is an authenticated connection that may become a link.
type candidate struct {
	conn     net.Conn
	lane     *lane // nil if the dialer asked for one that is not to be had
	hello    handshake.Hello
	dialed   bool
	to       target // if dialed
	refusals noLane
	resuming bool // it is for a session that has had a link
	// reconnector is that session's, or a new one. It is nil if the link cannot be replaced.
	reconnector *reconnector
	user        peeruser.Check // zero unless both workers have a device lane
}

func (o candidate) peer() tagmatch.PeerID { return tagmatch.PeerIDFrom(o.hello.ID) }

// wireUp takes o's connection over. ctx can stop it only until this side has
// voted yes: to stop later would look to the peer like a crash.
func (w *Worker) wireUp(ctx context.Context, o candidate) error {
	committed, cancel := w.withConnectTimeout(w.life)
	defer cancel()
	if o.resuming { // the connection may be lost in silence, and the claim keeps out the next
		committed, cancel = context.WithTimeout(committed, resumeTimeout)
		defer cancel()
	}
	gpuLane := w.lanes.forDevices()
	devices := gpuLane != nil && o.hello.UsesDeviceLane(gpuLane.name) && !o.resuming
	if devices {
		o.user = peeruser.NewCheck(o.conn, o.dialed)
		defer o.user.Close()
	}
	claimed, err := w.exchangeVotes(ctx, committed, &o)
	if claimed {
		defer w.releaseClaim(o.peer())
	}
	if err != nil {
		o.conn.Close()
		return err
	}
	route := routeOf(&o)
	a := core.Attachment{
		Lane: o.lane.name, Costs: o.lane.open.Costs(), Liveness: o.hello.Liveness, Refusals: o.refusals, Name: route.String(),
		Devices: devices, SameUser: o.user.Same(), AskRails: w.railStarter(o),
	}
	if gpuLane != nil && !devices && !o.resuming && !slices.ContainsFunc(o.refusals, func(r *endpoint.LaneError) bool { return r.Lane == gpuLane.name }) {
		a.Refusals = slices.Insert(o.refusals, 0, &endpoint.LaneError{Lane: gpuLane.name, Err: errPeerLacksLane})
	}
	o.lane.linked.Store(true)
	a.Link, err = o.lane.open.Link(committed, o.conn, o.dialed)
	if err != nil {
		return err
	}
	if !w.attach(o, a, route) { // the endpoint has been aborted since the vote
		return a.Link.Close()
	}
	return nil
}

// attach gives a link to its session, which it opens if need be. It reports false if none wants it.
func (w *Worker) attach(o candidate, a core.Attachment, route route) bool {
	w.core.Lock()
	defer w.core.Unlock()
	c := w.core.Session(o.peer())
	if o.reconnector != nil {
		a.Reconnector, o.reconnector.current = o.reconnector, route
	}
	if o.resuming {
		wanted := reconnectorOf(c) == o.reconnector
		if wanted {
			c.Replace(a)
		}
		return wanted
	}
	if c != nil && c.Lane() != "" && (c.HadCredit() || !c.Unlinked()) {
		c.Fail(errors.New("it has ended the connection, and made a new one"))
		c = w.core.Session(o.peer())
	}
	if c == nil && o.dialed {
		return false
	}
	if c == nil {
		c = w.core.Open(o.peer())
		w.arrivals.add(c)
	}
	c.Attach(a)
	return true
}

// exchangeVotes returns nil if both sides vote yes.
func (w *Worker) exchangeVotes(ctx, committed context.Context, o *candidate) (claimed bool, err error) {
	first := w.info.id.Uint64() < o.hello.ID
	err = bounded(ctx, o.conn, func() error {
		if err := o.exchangeRefusals(); err != nil {
			return err
		}
		if err := w.introduce(o); err != nil || first {
			return err
		}
		return readVote(o.conn)
	})
	if err != nil {
		return false, err
	}

	own := voteNoLane
	if o.lane != nil {
		own = w.claim(ctx, o)
	}
	// The votes put the steps of the check in order.
	if first {
		o.user.Listen()
	} else {
		o.user.Connect()
	}
	return own == voteYes, bounded(committed, o.conn, func() error {
		if _, err := o.conn.Write([]byte{byte(own)}); err != nil {
			return err
		}
		if own != voteYes || !first {
			return own.err()
		}
		return readVote(o.conn)
	})
}

func readVote(conn net.Conn) error {
	b, err := readByte(conn)
	if err != nil {
		return err
	}
	return vote(b).err()
}

// bounded runs talk, whose use of conn is cut short if ctx ends.
func bounded(ctx context.Context, conn net.Conn, talk func() error) error {
	release := handshake.Bind(ctx, conn)
	err := talk()
	if release() != nil {
		return fault.Ended(ctx)
	}
	return err
}

func (o *candidate) exchangeRefusals() error {
	if o.dialed {
		b := []byte{byte(len(o.refusals))}
		for _, r := range o.refusals {
			b = appendShort(appendShort(b, r.Lane), r.Err.Error())
		}
		_, err := o.conn.Write(b)
		return err
	}
	n, err := readByte(o.conn)
	for ; n > 0 && err == nil; n-- {
		name, err1 := readShort(o.conn)
		reason, err2 := readShort(o.conn)
		err = errors.Join(err1, err2)
		o.refusals = append(o.refusals, &endpoint.LaneError{Lane: strings.ToValidUTF8(name, "?"), Err: fmt.Errorf("the peer reports %q", reason)})
	}
	return err
}

// claim returns this side's vote. After voteYes, releaseClaim must follow.
func (w *Worker) claim(ctx context.Context, o *candidate) vote {
	w.core.Lock()
	defer w.core.Unlock()
	id := o.peer()
	// A dial whose endpoint has come and gone must not make another.
	free := w.awaitClaim(ctx, id) && ctx.Err() == nil
	c := w.core.Session(id)
	ended := c != nil && c.Context().Err() != nil // WithoutRejoin keeps these
	if o.resuming && !o.dialed {
		o.reconnector = reconnectorOf(c)
	}
	// A peer that asks for a new session has ended the one that is broken here, or never had it.
	superseded := c != nil && c.Unlinked() && (!c.HadCredit() || !w.config.noRejoin && !w.core.Closing())
	switch {
	case !free:
		return voteBusy
	case o.resuming && (o.reconnector == nil || o.reconnector != reconnectorOf(c)):
		return voteGivenUp
	case o.resuming && (o.lane.oneHost || !c.CanMoveTo(o.lane.open.Costs())):
		return voteNoLane
	case o.resuming:
	case c != nil && c.Lane() != "" && !superseded:
		return voteBusy
	case (c == nil || ended) && w.core.Closing():
		return voteClosed
	case ended: // it would close the link at once, which looks like a crash
		return voteGivenUp
	}
	w.claims[id] = make(chan struct{})
	return voteYes
}

// awaitClaim reports true once nobody has a claim on a peer, or false if ctx
// ends first. The caller holds the core's lock, which is released meanwhile.
func (w *Worker) awaitClaim(ctx context.Context, id tagmatch.PeerID) bool {
	for released := w.claims[id]; released != nil; released = w.claims[id] {
		if ctx.Err() != nil {
			return false
		}
		w.core.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
		}
		w.core.Lock()
	}
	return true
}

func (w *Worker) releaseClaim(id tagmatch.PeerID) {
	w.core.Lock()
	defer w.core.Unlock()
	close(w.claims[id])
	delete(w.claims, id)
}
