package worker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

const (
	// lookupPurpose is the handshake purpose of asking a worker for its card. It
	// answers with the card, its key zeroed, and hangs up. No lane has this name.
	lookupPurpose = "-lookup"
	maxCard       = 1 << 16
)

// Dial connects to the worker that listens at hostport (see [WithListen]). Both
// must have been given the same secret. Like Connect, it then uses the best lane
// that works between them. Only this side needs to be able to reach the other.
func (w *Worker) Dial(ctx context.Context, hostport string) (*endpoint.Endpoint, error) {
	to, err := w.lookUp(ctx, strings.TrimSpace(hostport))
	if err != nil {
		return nil, fmt.Errorf("dialing %q: %w", hostport, err)
	}
	return w.connect(ctx, to)
}

func (w *Worker) lookUp(ctx context.Context, hostport string) (target, error) {
	select {
	case <-w.closing:
		return target{}, peer.ErrWorkerClosed
	default:
	}
	if _, _, err := net.SplitHostPort(hostport); err != nil {
		return target{}, fmt.Errorf("want host:port: %w", err)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(w.life, func() { stop(peer.ErrWorkerClosed) })()
	ctx, cancel := w.withConnectTimeout(ctx)
	defer cancel()

	_, session, err := tcpnet.Race(ctx, w.config.network(), []string{hostport}, func(ctx context.Context, conn net.Conn) (handshake.Session, error) {
		return handshake.Initiate(ctx, conn, w.card.key, w.hello(lookupPurpose), 0)
	})
	if err != nil {
		return target{}, err
	}
	conn := session.Conn
	defer conn.Close()

	var to target
	to.via, _ = netip.ParseAddrPort(conn.RemoteAddr().String()) // it is a TCP address
	err = bounded(ctx, conn, func() error {
		data, err := io.ReadAll(io.LimitReader(conn, maxCard))
		if err != nil {
			return err
		}
		if to.card, err = parseCard(data); err != nil || to.id.Uint64() != session.ID {
			return fault.Newf(fault.ErrProtocol, "the worker there did not give its address")
		}
		return nil
	})
	to.key = w.card.key
	return to, err
}

func (w *Worker) answerLookup(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	public := *w.card
	public.key = handshake.Key{}
	data, err := public.marshal()
	if err != nil {
		return err
	}
	return bounded(ctx, conn, func() error {
		_, err := conn.Write(data)
		return err
	})
}
