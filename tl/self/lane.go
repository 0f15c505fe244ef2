package self

import (
	"context"
	"fmt"
	"io"
	"net"

	"github.com/tagwire/tagwire/internal/link/heaplink"
	"github.com/tagwire/tagwire/tl"
)

const laneName = "self"

func init() {
	tl.Register(tl.Driver{Name: laneName, Priority: 100, Confidential: true, OneHost: true, Open: open})
}

type lane struct{ listener *listener }

var _ tl.Dialer = (*lane)(nil)

func open(tl.Config) (tl.Lane, error) { return &lane{listener: listen()}, nil }

func (*lane) Costs() tl.Costs          { return heaplink.Costs() }
func (l *lane) Listener() net.Listener { return l.listener }
func (l *lane) Close() error           { return l.listener.Close() }

func (*lane) Dial(ctx context.Context, address string) (net.Conn, error) {
	return dial(ctx, address)
}

func (*lane) Link(ctx context.Context, c net.Conn, dialed bool) (tl.Link, error) {
	defer c.Close()
	end, ok := c.(*conn)
	if !ok {
		return nil, fmt.Errorf("the self lane needs a connection of its own making, not a %T", c)
	}
	if err := meet(ctx, end, dialed); err != nil {
		return nil, err
	}
	dialer, acceptor := end.links()
	if dialed {
		return dialer, nil
	}
	return acceptor, nil
}

// meet returns nil once both sides want the link. A pipe has no buffer, so one
// byte's passage succeeds on both sides or on neither, and no link is left with
// a peer that nobody will close.
func meet(ctx context.Context, c net.Conn, dialed bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	stop := context.AfterFunc(ctx, func() { c.Close() })
	defer stop()

	var token [1]byte
	var err error
	if dialed {
		_, err = c.Write(token[:])
	} else {
		_, err = io.ReadFull(c, token[:])
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return fmt.Errorf("the peer did not take up the link: %w", err)
	}
}
