package quic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// version is the first byte that the dialer sends on each stream. Until a stream has
// carried something, the acceptor does not know of it.
const version = 1

var errPortClosed = tcpnet.NewRefusal("nothing listens on that UDP port, or a firewall rejects UDP")

// Dial gives each connection a socket of its own, since the listener's may be bound
// to an address from which the peer cannot be reached.
func (l *lane) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, fmt.Errorf("bad address %q: %w", address, err)
	}
	udp, err := l.config.OpenUDP(to)
	if err != nil {
		return nil, err
	}
	transport := l.newTransport(udp)
	qc, err := l.connect(ctx, transport, to)
	if err != nil {
		return nil, errors.Join(err, closeTransport(transport))
	}
	streams, err := openStreams(qc)
	if err != nil {
		_ = qc.CloseWithError(codeGivenUp, "")
		if isRefusal(err) {
			err = errRefused
		}
		return nil, errors.Join(fmt.Errorf("opening a stream: %w", err), closeTransport(transport))
	}
	return &l.adopt(transport, qc, streams).pipes[controlStream], nil
}

// connect gives up as soon as the port is known to be closed.
func (l *lane) connect(ctx context.Context, transport *quic.Transport, to netip.AddrPort) (*quic.Conn, error) {
	socketOf(transport).dialing.Store(true)
	defer socketOf(transport).dialing.Store(false)
	peer := net.UDPAddrFromAddrPort(to)
	dialing, stop := context.WithCancelCause(ctx)
	var probing sync.WaitGroup
	defer probing.Wait()
	defer stop(nil)
	probing.Go(func() {
		if l.probe(transport.Conn.LocalAddr(), peer).awaitRefusal(dialing, firstDialProbe, dialProbeInterval) {
			stop(errPortClosed)
		}
	})
	counted, _ := countersOf(transport).open(dialing, peer) // it lasts as long as the socket
	qc, err := transport.Dial(counted, peer, secure.Dialer(), quicConfig(never))
	if isRefusal(err) {
		return nil, errRefused
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("nothing came back over UDP: %w", err)
	}
	return qc, err
}

// isRefusal reports whether the listener has refused the connection, which it can do during
// the TLS handshake or just after.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*quic.TransportError](err)
	return ok && refusal.ErrorCode == quic.ConnectionRefused
}

func openStreams(qc *quic.Conn) (streams [streamCount]*quic.Stream, err error) {
	for i := range streams {
		streams[i], err = qc.OpenStream()
		if err != nil {
			return streams, err
		}
		if err := streams[i].TryWriteAll([]byte{version}); err != nil {
			return streams, err
		}
	}
	return streams, nil
}
