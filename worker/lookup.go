package worker

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unique"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	// lookupPurpose is the handshake purpose of asking a worker for its address. It
	// answers with the address, its key zeroed, and hangs up. No lane has this name.
	lookupPurpose = "-lookup"
	maxAddressLen = 1 << 16
)

// Dial connects to the worker that listens at hostport (see [WithListen]). Both
// must have been given the same secret. Like Connect, it then uses the best lane
// that works between them. Only this side needs to be able to reach the other.
// If it cannot, the error matches endpoint.ErrPeerFailed, unless ctx ended first.
func (w *Worker) Dial(ctx context.Context, hostport string) (*endpoint.Endpoint, error) {
	trimmed := strings.TrimSpace(hostport)
	if err := checkHostPort(ctx, trimmed); err != nil {
		return nil, fmt.Errorf("dialing %q: want host:port: %w", hostport, err)
	}
	to, err := w.lookUp(ctx, []string{trimmed}, w.info.key)
	if err != nil {
		return nil, fmt.Errorf("dialing %q: %w", hostport, err)
	}
	return w.connect(ctx, to)
}

func checkHostPort(ctx context.Context, hostport string) error {
	_, port, err := net.SplitHostPort(hostport)
	if err == nil {
		_, err = net.DefaultResolver.LookupPort(ctx, "tcp", port)
	}
	return err
}

// Resolve returns the address of the worker that now listens on the TCP port in old,
// and has the same secret. A server that restarts is a new worker, which Connect
// refuses to take for the old one. If it was given the same [WithListen] and
// [WithSecret], Resolve finds it. This worker need not have been given the secret.
func (w *Worker) Resolve(ctx context.Context, old Address) (Address, error) {
	was, err := old.parse()
	if err != nil {
		return Address{}, err
	}
	now, err := w.lookUp(ctx, was.tcp.Candidates(), was.key)
	if err == nil && !sameHost(was.tcp, now.tcp) {
		err = fault.Newf(endpoint.ErrPeerFailed, "a worker on another host has answered")
	}
	var data []byte
	if err == nil {
		data, err = now.marshal()
	}
	if err != nil {
		return Address{}, fmt.Errorf("looking for a worker in the place of %v: %w", was.id, err)
	}
	return Address{unique.Make(string(data))}, nil
}

// sameHost reports whether a listener has the best IP address of an earlier one. An answer
// alone does not prove that the host is the same, since many hosts have addresses in common,
// such as a container bridge's.
func sameHost(was, now tcpnet.Location) bool {
	best := slices.IndexFunc(was.Addrs, func(a netip.Addr) bool { return !a.IsLoopback() })
	return best < 0 || slices.Contains(now.Addrs, was.Addrs[best])
}

// lookUp asks the worker at one of the candidates, which must have the key, for its address.
func (w *Worker) lookUp(ctx context.Context, candidates []string, key handshake.Key) (target, error) {
	if w.isClosing() {
		return target{}, core.ErrWorkerClosed
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(w.life, func() { stop(core.ErrWorkerClosed) })()

	to, err := w.fetchAddress(ctx, candidates, key)
	switch {
	case err == nil:
		return to, nil
	case ctx.Err() != nil: // the caller gave up, which says nothing of the peer
		return target{}, fault.As(fault.Ended(ctx), err)
	default:
		return target{}, fmt.Errorf("%w: %w", endpoint.ErrPeerFailed, err)
	}
}

func (w *Worker) fetchAddress(ctx context.Context, candidates []string, key handshake.Key) (target, error) {
	ctx, cancel := w.withConnectTimeout(ctx)
	defer cancel()

	_, session, err := tcpnet.Race(ctx, w.config.network(), candidates, func(ctx context.Context, conn net.Conn) (handshake.Result, error) {
		return handshake.Initiate(ctx, conn, key, w.hello(lookupPurpose), 0)
	})
	if err != nil {
		return target{}, err
	}
	conn := session.Conn
	defer conn.Close()

	var to target
	to.via, _ = netip.ParseAddrPort(conn.RemoteAddr().String()) // it is a TCP address
	err = bounded(ctx, conn, func() error {
		data, err := io.ReadAll(io.LimitReader(conn, maxAddressLen))
		if err != nil {
			return err
		}
		to.addressInfo, err = parseAddress(data)
		if err != nil || to.id.Uint64() != session.ID {
			return fault.Newf(endpoint.ErrProtocol, "the worker there did not give its address")
		}
		return nil
	})
	to.key = key
	return to, err
}

func (w *Worker) answerLookup(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	data, err := w.publicAddress()
	if err != nil {
		return err
	}
	return bounded(ctx, conn, func() error {
		_, err := conn.Write(data)
		return err
	})
}

// publicAddress returns the binary form of the worker's address, with a key of zeros.
func (w *Worker) publicAddress() ([]byte, error) {
	public := *w.info
	public.key = handshake.Key{}
	return public.marshal()
}
