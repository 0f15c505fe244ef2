package handshake

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/sys/nofork"
)

const (
	timeLimit      = 10 * time.Second       // for one handshake
	minEvictionAge = 250 * time.Millisecond // before a handshake can be evicted
	maxPending     = 512

	minBackoff  = 5 * time.Millisecond // after a failed Accept
	maxBackoff  = 250 * time.Millisecond
	logInterval = 10 * time.Second // between two warnings of one kind
)

// A Server accepts connections and hands on those that pass the handshake. Unauthenticated
// connections hold at most 512 descriptors, or a quarter of the process's limit, and each for
// at most 10 seconds.
type Server struct {
	listener net.Listener
	keys     Keyring
	own      Hello
	handle   func(ctx context.Context, conn net.Conn, peer Hello)
	pending  *pendingSet

	acceptLog, refusalLog throttledLog
	refusals              refusals

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// Serve starts a server that owns l. It calls handle for each proven peer, on
// a goroutine of its own; handle owns conn, and must return soon after ctx
// ends. A nil log discards.
func Serve(l net.Listener, keys Keyring, own Hello, log *slog.Logger, handle func(ctx context.Context, conn net.Conn, peer Hello)) *Server {
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	log = log.With("listener", l.Addr().String())
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{
		listener:   l,
		keys:       keys,
		own:        own,
		handle:     handle,
		pending:    newPendingSet(min(maxPending, max(1, tcpnet.DescriptorLimit()/4)), minEvictionAge),
		acceptLog:  throttledLog{log: log},
		refusalLog: throttledLog{log: log},
		cancel:     cancel,
	}
	s.wg.Go(func() { s.accept(ctx) })
	return s
}

// Close closes the listener, interrupts handshakes, ends the handlers' context
// and waits for them. It may be called again, but not from a handler.
func (s *Server) Close() {
	s.cancel()
	s.listener.Close()
	s.wg.Wait()
}

func (s *Server) accept(ctx context.Context) {
	backoff := minBackoff
	for ctx.Err() == nil {
		conn, err := s.listener.Accept()
		if err == nil {
			backoff = minBackoff
			s.admit(ctx, conn)
			continue
		}
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			return
		}
		s.acceptLog.warn("cannot accept a connection", "error", tcpnet.NameLimit(err))
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// admit waits for room in the pending set and starts conn's goroutine.
func (s *Server) admit(ctx context.Context, conn net.Conn) {
	nofork.Mark(conn)
	g := s.pending.add(ctx, func() { conn.Close() })
	if g == nil {
		conn.Close()
		return
	}
	s.wg.Go(func() {
		peer, err := s.authenticate(ctx, conn, g)
		if err != nil {
			conn.Close()
			s.pending.remove(g)
			s.report(conn, err)
			return
		}
		s.handle(ctx, peer.Conn, peer.Hello)
	})
}

// authenticate runs the handshake. It removes the connection from the pending set before it
// sends the verdict, so a dialer that has succeeded is never evicted.
func (s *Server) authenticate(ctx context.Context, conn net.Conn, g *pendingConn) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	release := Bind(ctx, conn)
	peer, err := respond(conn, s.keys, s.own, func() { s.pending.remove(g) })
	return peer, explain(err, release())
}

// report counts and logs the refusals that point to a mistake in setting up a job. The
// rest is routine: port scans, and dialers that found a better address.
func (s *Server) report(conn net.Conn, err error) {
	counted := s.refusals.add(conn.RemoteAddr(), err)
	if counted {
		s.refusalLog.warn("refused a connection", "from", conn.RemoteAddr(), "error", err)
	}
}

// A throttledLog drops warnings that come too soon after the one before.
type throttledLog struct {
	log *slog.Logger

	mu   sync.Mutex
	next time.Time
}

func (t *throttledLog) warn(msg string, args ...any) {
	t.mu.Lock()
	now := time.Now()
	due := !now.Before(t.next)
	if due {
		t.next = now.Add(logInterval)
	}
	t.mu.Unlock()
	if due {
		t.log.Warn(msg, args...)
	}
}
