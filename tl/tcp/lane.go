package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/link/stream"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

func init() {
	tl.Register(tl.Driver{Name: "tcp", Priority: 40, Confidential: true, Open: open})
}

type lane struct {
	pool stream.Pool
}

func open(tl.Config) (tl.Lane, error) { return new(lane), nil }

func (*lane) Costs() tl.Costs {
	return tl.Costs{
		Latency:   6 * time.Microsecond,
		Bandwidth: 5e9,
		// A write of this length holds its thread for some 200 µs. Writes a quarter
		// as long measure 25% slower on loopback.
		MaxBody:     tl.MaxBody,
		Streams:     true,
		PollsKernel: pollsKernel,
	}
}

// Link exchanges nothing with the peer: the frames travel on conn itself, and
// the worker's handshake has just proved that it works.
func (l *lane) Link(ctx context.Context, conn net.Conn, _ bool) (tl.Link, error) {
	if err := prepare(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return newLink(conn, &l.pool)
}

func (*lane) Close() error { return nil }

func prepare(ctx context.Context, conn net.Conn) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := conn.SetDeadline(time.Time{})
	if tcp, ok := tcpnet.Socket(conn); ok && err == nil {
		// The link gathers frames itself, and the worker watches for silence.
		err = errors.Join(tcp.SetNoDelay(true), tcp.SetKeepAlive(false))
	}
	if err != nil {
		return fmt.Errorf("setting up the connection: %w", err)
	}
	return nil
}

// relayedLink works on every system and every kind of connection.
func relayedLink(conn net.Conn, pool *stream.Pool) tl.Link {
	return stream.NewLink(stream.Relay(conn, pool), pool)
}
