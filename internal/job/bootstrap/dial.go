package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second
	// maxDials attempts take about half a minute. A listener that hangs up that often is some
	// other service, not an overloaded root.
	maxDials = 40
)

// ErrUsed reports that an ID's root no longer listens.
var ErrUsed = errors.New("the job's root has stopped")

// A Target is the addresses at which a root may be listening, and how to recognise it.
type Target struct {
	Key      handshake.Key
	Addrs    []string // host:port, best first; a host may be a name
	ID       uint64   // in the root's hello (see [WithID]), or 0 if any will do
	Loopback bool     // the root listens nowhere else, so all ranks are on this host
}

// Target returns the addresses that this process should dial to reach t's root.
func (t RootInfo) Target() Target {
	elsewhere := slices.ContainsFunc(t.Where.Addrs, func(a netip.Addr) bool { return !a.IsLoopback() })
	return Target{Key: t.Key, Addrs: t.Where.Candidates(), Loopback: !elsewhere}
}

// dial tries each address once.
func (l Target) dial(ctx context.Context, n tcpnet.Network) (*channel, error) {
	_, ch, err := tcpnet.Race(ctx, n, l.Addrs, func(ctx context.Context, conn net.Conn) (*channel, error) {
		return authenticateRoot(ctx, conn, l)
	})
	return ch, err
}

// dial connects to the root, trying again while it is too crowded to answer.
func dial(ctx context.Context, root Target, n tcpnet.Network) (*channel, error) {
	wait := backoff{limit: maxBackoff}
	for dials := 1; ; dials++ {
		l, err := root.dial(ctx, n)
		if err == nil {
			return l, nil
		}
		if !handshake.Transient(err) || dials == maxDials || !wait.sleep(ctx) {
			return nil, unreachable(ctx, err)
		}
	}
}

// A backoff is a pause that grows each time, up to a limit.
type backoff struct{ last, limit time.Duration }

// sleep pauses, and reports false if ctx ends first.
func (b *backoff) sleep(ctx context.Context) bool {
	b.last = min(max(2*b.last, minBackoff), b.limit)
	return sleep(ctx, b.last/2+rand.N(b.last/2))
}

// sleep pauses for d, and reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// ended reports whether ctx has ended. A dial can time out just before its context does, so if
// the deadline has passed, ended waits for ctx.
func ended(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// isWrongPeer reports whether err says that something other than the root has answered.
func isWrongPeer(err error) bool {
	return errors.Is(err, handshake.ErrSecret) || errors.Is(err, handshake.ErrIdentity) || errors.Is(err, handshake.ErrForeign)
}

func authenticateRoot(ctx context.Context, conn net.Conn, l Target) (*channel, error) {
	peer, err := handshake.Initiate(ctx, conn, l.Key, hello(0), l.ID)
	if err != nil {
		return nil, err
	}
	if peer.Purpose != purpose {
		return nil, fmt.Errorf("%w: it is not the root of a job", handshake.ErrIdentity)
	}
	return &channel{conn: peer.Conn}, nil
}

// unreachable explains why no address of the root worked.
func unreachable(ctx context.Context, err error) error {
	switch {
	case ended(ctx):
		return fmt.Errorf("gave up waiting for the job's root (%w): %w", err, fault.Ended(ctx))
	case tcpnet.Refused(err), isWrongPeer(err):
		return fault.As(ErrUsed, fmt.Errorf("cannot reach the job's root; the ID may be old or already used, or the process that made it has exited: %w", err))
	}
	return fmt.Errorf("cannot reach the job's root: %w", err)
}
