package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/handshake"
	"github.com/tagwire/tagwire/internal/tcpnet"
)

// together is how far apart two contexts may end and still count as one
// deadline, set by each rank for itself.
const together = time.Second

// Join registers e with the root and returns the cards of all ranks, by rank.
//
// If ctx ends first, the job fails for all; the error wraps ctx's and says
// which ranks were missing. Asking the root that takes one round trip, or two
// seconds if it does not answer.
func Join(ctx context.Context, t Ticket, e Entry) (cards [][]byte, err error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	conn, ch, err := dial(ctx, t)
	if err != nil {
		return nil, err
	}
	return attend(ctx, link{conn, ch}, t.Key, e)
}

// A link is an open channel and the connection under it.
type link struct {
	conn net.Conn
	*channel
}

// attend is the part of Join that follows the dialing.
func attend(ctx context.Context, root link, _ handshake.Key, e Entry) ([][]byte, error) {
	cards, err := exchange(ctx, root.conn, root.channel, e)
	if err != nil {
		return nil, explain(ctx, err)
	}
	return cards, nil
}

// exchange plays the rank's part and closes conn. Bad news from the root comes
// back as a *failure.
func exchange(ctx context.Context, conn net.Conn, ch *channel, e Entry) ([][]byte, error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	defer conn.Close()

	release := handshake.Bind(ctx, conn)
	err := ch.send(kindEntry, e.encode())
	_ = release() // an ended context is handled below
	if err != nil {
		return nil, err
	}
	finished := make(chan struct{})
	defer close(finished)
	wg.Go(func() {
		select {
		case <-finished:
		case <-ctx.Done():
			_ = conn.SetDeadline(time.Now().Add(grace))
			_ = ch.send(kindGiveUp, nil)
		}
	})

	// The reads alone decide the outcome: after a failed write, the reason may
	// still be there to read.
	var cards [][]byte
	for {
		k, message, err := ch.receive()
		switch {
		case len(cards) == e.Size && tcpnet.Cut(err):
			return cards, nil
		case err != nil:
			return nil, err
		case k == kindTable:
			if cards, err = decodeTable(cards, message, e.Size); err != nil {
				return nil, err
			}
			if len(cards) == e.Size {
				_ = ch.send(kindConfirm, nil)
			}
		case k == kindFailure:
			f, err := decodeFailure(message)
			if err != nil {
				return nil, err
			}
			// Wait until the others have been told: this process may host the root.
			_ = conn.SetDeadline(time.Now().Add(grace))
			_, _ = io.Copy(io.Discard, conn)
			return nil, f
		default:
			return nil, errMalformed
		}
	}
}

// explain turns the error of an exchange into one for the user.
func explain(ctx context.Context, err error) error {
	f, failed := errors.AsType[*failure](err)
	if failed && f.awaited != "" {
		// Somebody ran out of time. If this rank is about to as well, the other
		// is not to blame, and the absent ones are.
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", f.awaited, contextError(ctx))
		case <-time.After(together):
		}
	}
	switch {
	case failed && ctx.Err() != nil:
		return fmt.Errorf("%w (%w)", f, contextError(ctx))
	case failed:
		return f
	case ctx.Err() != nil:
		return fmt.Errorf("gave up waiting for the job's root, which did not say which ranks are missing: %w", contextError(ctx))
	}
	return fmt.Errorf("lost the job's root before all ranks had joined; the process that made the ID may have exited, or the ID is already used: %w", err)
}

// contextError returns an error that wraps both the error and the cause of an
// ended context.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
