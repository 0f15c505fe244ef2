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
	// greetingLimit is how long a dialer has for TLS, and then for opening its streams.
	greetingLimit = 10 * time.Second
	// maxCallers bounds the connections that have no link, and so what strangers cost.
	maxCallers = 1024
	// Past this many, a dialer must first show that it receives at its address, so
	// that packets with forged senders cannot take up the rest.
	maxUnverified = 64
)

// errTurnedAway counts as a cut, which the worker answers by trying again.
var errTurnedAway = fmt.Errorf("the listener is crowded or has closed: %w", io.ErrClosedPipe)

// A listener is a net.Listener whose socket outlives it, because the connections
// that it accepted use that socket.
type listener struct {
	lane      *lane
	transport *quic.Transport
	callers   atomic.Int32
	arrivals  chan arrival

	open    context.Context
	shut    context.CancelFunc
	running sync.WaitGroup
}

type arrival struct {
	quic    *quic.Conn
	streams [streamCount]*quic.Stream
}

// A seatKey finds, in a connection's context, the function that stops it from
// counting as a caller.
type seatKey struct{}

func listen(lane *lane) (*listener, error) {
	conn, err := lane.config.ListenUDP()
	if err != nil {
		return nil, err
	}
	transport := lane.newTransport(conn)
	l := &listener{lane: lane, transport: transport, arrivals: make(chan arrival)}
	l.open, l.shut = context.WithCancel(context.Background())
	transport.ConnContext = l.admit
	transport.VerifySourceAddress = func(net.Addr) bool { return l.callers.Load() >= maxUnverified }
	inner, err := transport.Listen(secure.Acceptor(), quicConfig(greetingLimit))
	if err != nil {
		l.shut()
		return nil, errors.Join(fmt.Errorf("listening for QUIC: %w", err), closeTransport(transport))
	}
	l.running.Go(func() { l.serve(inner) })
	return l, nil
}

// admit is called for one new connection at a time, with a context that ends with it.
func (l *listener) admit(ctx context.Context, caller *quic.ClientInfo) (context.Context, error) {
	if l.open.Err() != nil || l.callers.Load() >= maxCallers {
		return nil, errTurnedAway
	}
	l.callers.Add(1)
	leave := sync.OnceFunc(func() { l.callers.Add(-1) })
	context.AfterFunc(ctx, leave)
	ctx, drop := talliesOf(l.transport).open(ctx, caller.RemoteAddr)
	context.AfterFunc(ctx, drop)
	return context.WithValue(ctx, seatKey{}, leave), nil
}

func (l *listener) serve(inner *quic.Listener) {
	defer func() { _ = inner.Close() }() // always nil
	for {
		qc, err := inner.Accept(l.lane.life)
		if err != nil {
			return
		}
		l.running.Go(func() { l.greet(qc) })
	}
}

// greet waits for a connection's streams, and then for a call of Accept.
func (l *listener) greet(qc *quic.Conn) {
	ctx, cancel := context.WithTimeout(l.open, greetingLimit)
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
		if streams[i], err = qc.AcceptStream(ctx); err != nil {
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
