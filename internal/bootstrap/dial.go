package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

const (
	minBackoff = 10 * time.Millisecond
	maxBackoff = time.Second
	// maxDials spreads over about half a minute. What hangs up that often is
	// not a crowded root but some other service.
	maxDials = 40
)

// dial connects to the root, trying again while it is too crowded to answer.
func dial(ctx context.Context, t Ticket) (net.Conn, *channel, error) {
	prove := func(ctx context.Context, conn net.Conn) (*channel, error) { return proveRoot(ctx, conn, t.Key) }
	var wait backoff
	for dials := 1; ; dials++ {
		conn, ch, err := tcpnet.Race(ctx, t.Where.Candidates(), prove)
		if err == nil {
			return conn, ch, nil
		}
		if !handshake.Transient(err) || dials == maxDials || !wait.sleep(ctx) {
			return nil, nil, unreachable(ctx, err)
		}
	}
}

// A backoff is a pause that grows each time.
type backoff time.Duration

// sleep pauses, and reports false if ctx ends first.
func (b *backoff) sleep(ctx context.Context) bool {
	d := min(max(2*time.Duration(*b), minBackoff), maxBackoff)
	*b = backoff(d)
	select {
	case <-time.After(d/2 + rand.N(d/2)):
		return true
	case <-ctx.Done():
		return false
	}
}

// ended reports whether ctx has ended. A dial can time out an instant before its
// context does, so it waits for that.
func ended(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}

// isStranger reports whether err says that somebody else than the root has answered.
func isStranger(err error) bool {
	return errors.Is(err, handshake.ErrSecret) || errors.Is(err, handshake.ErrIdentity) || errors.Is(err, handshake.ErrForeign)
}

func proveRoot(ctx context.Context, conn net.Conn, key handshake.Key) (*channel, error) {
	peer, err := handshake.Initiate(ctx, conn, key, handshake.Hello{Purpose: purpose}, 0)
	if err != nil {
		return nil, err
	}
	if peer.Purpose != purpose {
		return nil, fmt.Errorf("%w: it is not the root of a job", handshake.ErrIdentity)
	}
	release := handshake.Bind(ctx, conn)
	ch, err := openToRoot(conn, key)
	if cause := release(); cause != nil {
		return nil, cause
	}
	return ch, err
}

// unreachable explains why no address of the root worked.
func unreachable(ctx context.Context, err error) error {
	switch {
	case ended(ctx):
		return fmt.Errorf("gave up waiting for the job's root (%w): %w", err, contextError(ctx))
	case tcpnet.Refused(err), isStranger(err):
		return fmt.Errorf("cannot reach the job's root; the ID may be old or already used, or the process that made it has exited: %w", err)
	}
	return fmt.Errorf("cannot reach the job's root: %w", err)
}
