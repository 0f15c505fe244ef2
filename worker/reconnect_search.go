package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

const (
	// A dial that gets no answer is given up after firstTimeout, so that a path which has just come
	// back is soon tried. The next three each get twice as long, for paths that are slow.
	firstTimeout = time.Second
	// resumeTimeout bounds the votes and the lane's set-up.
	resumeTimeout = 5 * time.Second
	// refusalTime is how long every address of a peer on another host must refuse, for it to count as dead.
	refusalTime = time.Second
	// localRedialTime is how long a peer on this host that cannot be dialed has to dial again.
	localRedialTime = 1500 * time.Millisecond
	// returnInterval is the pause between attempts to return to a session's first route.
	returnInterval = 2 * time.Second
)

var (
	errSessionGone = errors.New("it has ended the connection, or gave this side up before a new one was made")
	errRouteIsBack = errors.New("the first route works again")
)

// Reconnect implements [core.Reconnector].
func (r *reconnector) Reconnect(ctx context.Context, c *core.Session, loss core.Loss) {
	w := r.worker
	if w.life.Err() != nil {
		c.Fail(loss.Cause)
		return
	}
	s := &search{reconnector: r, session: c, loss: loss, lost: r.current, lanes: r.lanesFor(c)}
	w.dialing.Go(func() {
		err := s.run(ctx)
		w.core.Lock()
		defer w.core.Unlock()
		if err != nil && w.awaitClaim(ctx, c.Peer()) && ctx.Err() == nil {
			c.Fail(fmt.Errorf("%w; %w", loss.Cause, err))
		}
	})
}

// CanDial implements [core.Reconnector].
func (r *reconnector) CanDial() bool { return r.ownsAddresses && !r.peer.dialsOnly() }

// lanesFor returns the lanes that may take over, in the order to try them. A lane that has just
// failed comes last, unless it is tcp, which has other addresses to try.
func (r *reconnector) lanesFor(c *core.Session) (lanes []*lane) {
	var last []*lane
	for _, l := range r.worker.lanes.lanes {
		_, offered := r.peer.addressOn(l)
		switch {
		case !offered || l.open == nil || l.oneHost || !c.CanMoveTo(l.open.Costs()) || r.peer.dialsOnly():
		case l.name == r.current.lane.name && l.name != railLane:
			last = append(last, l)
		default:
			lanes = append(lanes, l)
		}
	}
	return append(lanes, last...)
}

// A search looks for a new link after one loss.
type search struct {
	*reconnector
	session *core.Session
	loss    core.Loss
	lost    route
	lanes   []*lane

	timeouts     int       // dials that have had no answer
	refusedSince time.Time // zero unless every address refused the last dial
}

// run returns when ctx ends, or with the reason to take the peer for gone.
func (s *search) run(ctx context.Context) error {
	if len(s.lanes) == 0 {
		s.note(errors.New("the peer listens on nothing, so it must be the one to dial"))
		if s.local && !s.loss.Stalled && sleep(ctx, localRedialTime) {
			return errors.New("it has not connected again")
		}
		return nil
	}
	for pause := firstRetry; ; pause = min(2*pause, lastRetry) {
		if err := s.tryEachLane(ctx); err != nil || !sleep(ctx, pause) {
			return err
		}
	}
}

func (s *search) tryEachLane(ctx context.Context) error {
	var failures noLane
	for _, l := range s.lanes {
		attempt, cancel := context.WithTimeout(ctx, firstTimeout<<(s.timeouts%4))
		err := s.dial(attempt, l, s.candidates(), s.loss.Cause)
		if attempt.Err() != nil {
			s.timeouts++
		}
		cancel()
		if err == nil || ctx.Err() != nil {
			return nil //nolint:nilerr // the search has been called off, so the failure says nothing of the peer
		}
		if gone := s.proofOfEnd(ctx, l, err); gone != nil {
			return gone
		}
		failures = append(failures, &endpoint.LaneError{Lane: l.name, Err: tcpnet.NameLimit(err)})
	}
	s.note(failures)
	return nil
}

func (s *search) note(err error) {
	s.worker.core.Lock()
	defer s.worker.core.Unlock()
	s.session.NoteSearch(err)
}

// candidates returns the addresses of the peer's TCP listener. The one that was in use comes
// first, unless it is the one that has fallen silent.
func (s *search) candidates() []string {
	all := s.peer.tcp.Candidates()
	if via := s.peer.via; via.Addr().IsLoopback() { // it may be a tunnel that the user relies on
		return []string{via.String()}
	} else if via.IsValid() && !slices.Contains(all, via.String()) {
		all = slices.Insert(all, 0, via.String())
	}
	used := hostOf(s.lost.remote)
	i := slices.IndexFunc(all, func(hostport string) bool { return hostOf(hostport) == used })
	if i < 0 {
		return all
	}
	hostport := all[i]
	others := slices.Delete(all, i, i+1)
	if s.loss.Stalled && !s.loss.Rail && !used.IsLoopback() {
		return append(others, hostport)
	}
	return slices.Insert(others, 0, hostport)
}

// proofOfEnd returns an error if the failure of a dial shows that the peer has gone. While the old
// link is only silent nothing does, since a firewall may refuse new connections to a live peer.
func (s *search) proofOfEnd(ctx context.Context, l *lane, err error) error {
	noSession := errors.Is(err, handshake.ErrSecret) || errors.Is(err, errGivenUp)
	switch {
	case s.loss.Stalled:
		return nil
	case s.loss.Closed && s.ownsAddresses && s.refusedWhereItWas(err):
		return errSessionGone
	case noSession && s.hadCredit():
		return errSessionGone
	case noSession && s.dialedFirst: // the first link was lost before the peer had made its session
		return s.worker.tryLanes(ctx, s.peer)
	case l.dialer != s.lost.lane.dialer && l.name != s.lost.lane.name: // this listener may never have been within reach
		return nil
	case !noSession && (!s.ownsAddresses || !s.refusedEverywhere(err)):
		s.refusedSince = time.Time{}
		return nil
	case s.refusedSince.IsZero():
		s.refusedSince = time.Now()
	}
	// On this host a listener refuses only once it has closed. A proxy in front of it may be restarting.
	direct := s.local && !noSession && (!s.peer.via.IsValid() || s.peer.via.Port() == s.peer.tcp.Port)
	if direct || time.Since(s.refusedSince) >= refusalTime {
		return fmt.Errorf("it takes no new connection: %w", err)
	}
	return nil
}

func (s *search) hadCredit() bool {
	s.worker.core.Lock()
	defer s.worker.core.Unlock()
	return s.session.HadCredit()
}

// refusedEverywhere reports whether a dial has found that the peer listens at none of its
// addresses. If Dial reached it at one, the others do not count, since they may be private.
func (s *search) refusedEverywhere(err error) bool {
	failures := tcpnet.Failures(err)
	if atVia, tried := failures[s.peer.via.String()]; tried {
		return refused(atVia)
	}
	for _, failure := range failures {
		if !refused(failure) {
			return false
		}
	}
	return refused(err)
}

// refusedWhereItWas reports whether a dial has found that the peer no longer listens at the address
// of the lost link. That is enough after a close. Hosts send only about one ICMP error a second,
// so on quic it may never happen that every address refuses for a second.
func (s *search) refusedWhereItWas(err error) bool {
	for hostport, failure := range tcpnet.Failures(err) {
		if hostOf(hostport) == hostOf(s.lost.remote) && refused(failure) {
			return true
		}
	}
	return false
}

// refused reports whether err says that the peer is not at an address: nobody is, or somebody else.
func refused(err error) bool {
	return tcpnet.Refused(err) || errors.Is(err, tl.ErrNotHere) || errors.Is(err, handshake.ErrIdentity) || errors.Is(err, handshake.ErrForeign)
}

// dial tries to give the session a link on one lane, and tells the peer why.
func (r *reconnector) dial(ctx context.Context, l *lane, candidates []string, why error) error {
	to := r.peer
	to.key, to.resuming, to.candidates = r.key, true, candidates
	address, _ := to.addressOn(l)
	conn, hello, err := r.worker.reach(ctx, l, to, address)
	if err != nil {
		return err
	}
	return r.worker.wireUp(ctx, candidate{conn: conn, lane: l, hello: hello, dialed: true, resuming: true, reconnector: r, refusals: noLane{{Lane: l.name, Err: why}}})
}

// Resumed implements [core.Reconnector]. If the session is off its first route, which was the
// best, the side that chose that route tries to return to it.
func (r *reconnector) Resumed(ctx context.Context, _ *core.Session) {
	w, first := r.worker, r.first
	sameAddress := hostOf(first.remote) == hostOf(r.current.remote)
	if !r.dialedFirst || w.life.Err() != nil || first.lane.name == r.current.lane.name && (sameAddress || first.lane.name != railLane) {
		return
	}
	w.dialing.Go(func() {
		for sleep(ctx, returnInterval) {
			attempt, cancel := context.WithTimeout(ctx, returnInterval)
			err := r.dial(attempt, first.lane, []string{first.remote.String()}, errRouteIsBack)
			cancel()
			if err != nil {
				w.config.logger.Debug("the first route is still unusable", "peer", r.peer.id, "lane", first.lane.name, "error", err)
			}
		}
	})
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
