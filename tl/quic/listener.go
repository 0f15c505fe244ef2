package quic

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/internal/net/secure"
)

const (
	// setupLimit is how long a dialer has for TLS, and then for opening its streams.
	setupLimit = 10 * time.Second
	// maxPending bounds the connections that have no link, and so the memory that strangers can take.
	maxPending = 1024
	// Past this many, a dialer must first show that it receives at its address, so
	// that packets with forged senders cannot take up the rest.
	maxUnverified = 64
)

// errRefused counts as a reset, after which the worker tries again.
var errRefused = fmt.Errorf("the listener is crowded or has closed: %w", io.ErrClosedPipe)

// A listener is a net.Listener whose socket outlives it, because the connections
// that it accepted use that socket.
type listener struct {
	lane      *lane
	transport *quic.Transport
	inner     atomic.Pointer[quic.Listener] // nil until Listen has returned
	pending   atomic.Int32
	arrivals  chan arrival

	open    context.Context
	shut    context.CancelFunc
	running sync.WaitGroup
}

type arrival struct {
	quic    *quic.Conn
	streams [streamCount]*quic.Stream
}

// A pendingKey finds, in a connection's context, the function that stops it from
// counting as pending.
type pendingKey struct{}

func listen(lane *lane) (*listener, error) {
	conn, err := lane.config.ListenUDP()
	if err != nil {
		return nil, err
	}
	transport := lane.newTransport(conn)
	l := &listener{lane: lane, transport: transport, arrivals: make(chan arrival)}
	l.open, l.shut = context.WithCancel(context.Background())
	transport.ConnContext = l.admit
	transport.VerifySourceAddress = l.needsRetry
	socketOf(transport).retries = make(retryLimit, maxQueuedRetries)
	inner, err := transport.Listen(secure.Acceptor(), quicConfig(setupLimit))
	if err != nil {
		l.shut()
		return nil, errors.Join(fmt.Errorf("listening for QUIC: %w", err), closeTransport(transport))
	}
	l.inner.Store(inner)
	l.running.Go(l.serve)
	return l, nil
}

// needsRetry reports whether a new dialer must first show that it receives at its address.
func (l *listener) needsRetry(net.Addr) bool {
	if l.pending.Load() < maxUnverified {
		return false
	}
	socketOf(l.transport).retries.reserve(l.open)
	return true
}

// admit is called for one new connection at a time, with a context that ends with it.
func (l *listener) admit(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	if l.open.Err() != nil || l.pending.Load() >= maxPending {
		return nil, errRefused
	}
	l.pending.Add(1)
	pending, endPending := context.WithCancel(l.open)
	leave := sync.OnceFunc(func() {
		l.pending.Add(-1)
		endPending()
	})
	// quic-go refuses a connection that finishes TLS while 32 others are queued for Accept. With
	// a call of Accept waiting for each pending connection, none has to be queued.
	if l.inner.Load() != nil {
		l.running.Go(func() { l.acceptOne(pending) })
	}
	context.AfterFunc(ctx, leave)
	ctx, drop := countersOf(l.transport).open(ctx, client.RemoteAddr)
	context.AfterFunc(ctx, drop)
	return context.WithValue(ctx, pendingKey{}, leave), nil
}

// serve accepts the connections that the goroutines started by admit do not.
func (l *listener) serve() {
	for l.acceptOne(l.lane.life) {
	}
	_ = l.inner.Load().Close() // always nil
}

// acceptOne starts to set up the next connection. It reports false if ctx ends first.
func (l *listener) acceptOne(ctx context.Context) bool {
	qc, err := l.inner.Load().Accept(ctx)
	if err != nil {
		return false
	}
	l.running.Go(func() { l.setUp(qc) })
	return true
}

// setUp waits for a connection's streams, and then for a call of Accept.
func (l *listener) setUp(qc *quic.Conn) {
	ctx, cancel := context.WithTimeout(l.open, setupLimit)
	defer cancel()
	drop := func() { _ = qc.CloseWithError(codeGivenUp, "") }
	keep := context.AfterFunc(ctx, drop)
	streams, err := acceptStreams(ctx, qc)
	if !keep() || err != nil {
		drop()
		return
	}
	select {
	case l.arrivals <- arrival{qc, streams}:
	case <-ctx.Done():
		drop()
	}
}

func acceptStreams(ctx context.Context, qc *quic.Conn) (streams [streamCount]*quic.Stream, err error) {
	for i := range streams {
		streams[i], err = qc.AcceptStream(ctx)
		if err != nil {
			return streams, err
		}
		var first [1]byte
		if _, err := io.ReadFull(streams[i], first[:]); err != nil {
			return streams, err
		}
		if first[0] != version {
			return streams, fmt.Errorf("a stream has version %d, not %d", first[0], version)
		}
	}
	return streams, nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return &l.lane.adopt(l.transport, a.quic, a.streams).pipes[controlStream], nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Addr() net.Addr { return l.transport.Conn.LocalAddr() }

func (l *listener) Close() error {
	l.shut()
	return nil
}

// release closes the socket, once the lane's life has ended.
func (l *listener) release() error {
	l.running.Wait()
	return closeTransport(l.transport)
}
