package worker

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tagmatch"
)

const (
	// railPurpose is the handshake purpose of a further connection for a link.
	railPurpose = "-rail"
	// railLane is the lane whose links take rails.
	railLane = "tcp"
)

var errNoLinkForRail = errors.New("there is no link on the tcp lane to add it to")

// railRetry is the pause between attempts to make a rail again that has been lost.
const railRetry = time.Second

// railStarter returns what starts the search for the rails of a candidate that is about
// to become a link, or nil if it is to have none. Only the side that dialed the session's
// first link does so.
func (w *Worker) railStarter(o candidate) func(*core.Session) {
	dials, to := o.dialed, o.to
	if r := o.reconnector; r != nil {
		dials, to = r.dialedFirst, r.peer
	}
	wanted := w.config.Streams > 1 || w.config.Paths > 1
	if !wanted || !dials || o.lane.name != railLane || o.hello.Features&handshake.Rails == 0 {
		return nil
	}
	local, remote := o.conn.LocalAddr(), o.conn.RemoteAddr()
	if !o.dialed {
		remote = net.TCPAddrFromAddrPort(netip.AddrPortFrom(hostOf(remote), to.tcp.Port))
	}
	return func(c *core.Session) {
		if !w.core.Closing() { // Close may be past waiting for dials
			s, ctx := &railSearch{worker: w, conn: c, lane: o.lane, to: to, reconnector: o.reconnector}, c.LinkContext()
			w.dialing.Go(func() { s.run(ctx, local, remote) })
		}
	}
}

// A railSearch dials the rails of one link. Nothing waits for it, and a rail
// that it cannot make is only logged.
type railSearch struct {
	worker      *Worker
	conn        *core.Session
	lane        *lane
	to          target
	reconnector *reconnector // nil if the session has none
}

// run is given the addresses of the link's own connection.
func (s *railSearch) run(ctx context.Context, local, remote net.Addr) {
	config := s.worker.config
	var dials sync.WaitGroup
	defer dials.Wait()
	addStreams := func(hostport string, n int) {
		for range n {
			dials.Go(func() { s.add(ctx, hostport, func(net.Addr) bool { return true }) })
		}
	}

	// With one stream, a rail on the link's own path is of use only beside another path.
	ownPath := sync.OnceFunc(func() { addStreams(remote.String(), config.Streams) })
	if config.Streams > 1 {
		ownPath()
	}
	paths := tcpnet.NewPaths(local, min(config.Paths, core.MaxRails/config.Streams))
	for _, hostport := range paths.Others(s.to.tcp, remote) {
		dials.Go(func() {
			if s.add(ctx, hostport, paths.Claim) {
				ownPath()
				addStreams(hostport, config.Streams-1)
			}
		})
	}
}

// add makes one rail, if the peer proves itself at hostport and the local address
// that leads there is wanted.
func (s *railSearch) add(ctx context.Context, hostport string, wanted func(local net.Addr) bool) bool {
	w := s.worker
	conn, err := s.reach(ctx, hostport)
	switch {
	case err != nil:
	case wanted(conn.LocalAddr()):
		if s.reconnector != nil {
			s.reconnector.rails.Store(hostport, true)
		}
		err = w.addRail(ctx, s.conn, s.lane, conn, true)
	default:
		conn.Close()
		err = errors.New("its interface is in use already, or TAGWIRE_PATHS allows no more")
	}
	if err != nil {
		w.config.logger.Debug("rail not made", "peer", s.conn.Peer(), "address", hostport, "error", err)
	}
	return err == nil
}

// reach dials hostport. If the session has had a rail there, it goes on trying until ctx ends.
func (s *railSearch) reach(ctx context.Context, hostport string) (net.Conn, error) {
	known := false
	if s.reconnector != nil {
		_, known = s.reconnector.rails.Load(hostport)
	}
	limit := s.worker.config.ConnectTimeout
	if known {
		limit = 2 * railRetry
	}
	for {
		attempt, cancel := context.WithTimeout(ctx, limit)
		conn, _, err := s.worker.reachTCP(attempt, s.to, []string{hostport}, railPurpose)
		cancel()
		if err == nil || !known || !sleep(ctx, railRetry) {
			return conn, err
		}
	}
}

// answerRail takes over a connection that a peer has dialed as a rail.
func (w *Worker) answerRail(ctx context.Context, conn net.Conn, from tagmatch.PeerID, lanes []*lane) error {
	w.core.Lock()
	w.awaitClaim(ctx, from) // the dialer may have its link a moment sooner
	c := w.core.Session(from)
	if reconnectorOf(c) != nil { // the same goes for the end of its resuming
		resumed := c.Resumed()
		w.core.Unlock()
		select {
		case <-resumed:
		case <-c.Context().Done():
		case <-ctx.Done():
		}
		w.core.Lock()
	}
	linked := c != nil && c.Lane() == railLane
	w.core.Unlock()
	for _, l := range lanes {
		if linked && l.name == railLane {
			return w.addRail(ctx, c, l, conn, false)
		}
	}
	conn.Close()
	return errNoLinkForRail
}

// addRail takes conn over.
func (w *Worker) addRail(ctx context.Context, c *core.Session, l *lane, conn net.Conn, dialed bool) error {
	name := conn.LocalAddr().String() + " to " + conn.RemoteAddr().String()
	tcpnet.LimitUnsent(conn)
	link, err := l.open.Link(ctx, conn, dialed)
	if err != nil {
		return err
	}
	w.core.Lock()
	defer w.core.Unlock()
	return c.AddRail(link, name)
}
