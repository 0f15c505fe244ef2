package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/net/handshake"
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
	root, err := dial(ctx, t.Lead(), e.Network)
	if err != nil {
		return nil, err
	}
	return attend(ctx, root, t.Lead(), e)
}

// attend is the part of Join that follows the dialing. It closes root.
func attend(ctx context.Context, root *channel, lead Lead, e Entry) ([][]byte, error) {
	r := startRelay(lead, e)
	var cards [][]byte
	up, err := enter(ctx, root, lead.Key, e, r)
	if err == nil {
		r.place(up.channel)
		cards, err = exchange(ctx, up, e.Size, r)
	}
	up.conn.Close()
	r.finish(err)
	if err != nil {
		return nil, explain(ctx, err)
	}
	return cards, nil
}

// enter registers the rank, and takes it to its place in the tree if there is one.
// Here and in exchange, bad news from the root comes back as a *failure.
func enter(ctx context.Context, root *channel, key handshake.Key, e Entry, r *relay) (uplink, error) {
	up := uplink{root, noParent}
	// The root answers at once, and a rank whose time is up needs it to.
	defer context.AfterFunc(ctx, func() { _ = root.conn.SetDeadline(time.Now().Add(grace)) })()
	if err := errors.Join(r.offer(root), root.send(kindEntry, e.encode())); err != nil || r == nil {
		return up, err
	}
	k, message, err := root.receive()
	switch {
	case err != nil, k == kindStay:
		return up, err
	case k == kindFailure:
		return up, up.lastWords(message)
	case k == kindMove:
		to, err := decodeParent(message)
		if err != nil {
			return up, err
		}
		return move(ctx, root, key, e, to), nil
	}
	return up, errMalformed
}

// exchange waits for the table of a job of size ranks, and then for its start.
func exchange(ctx context.Context, up uplink, size int, r *relay) ([][]byte, error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	finished := make(chan struct{})
	defer close(finished)
	wg.Go(func() {
		select {
		case <-finished:
		case <-ctx.Done():
			_ = up.conn.SetDeadline(time.Now().Add(grace))
			_ = up.send(kindGiveUp, nil)
		}
	})

	// The reads alone decide the outcome: after a failed write, the reason may
	// still be there to read.
	var cards [][]byte
	for {
		k, message, err := up.receive()
		switch {
		case err != nil:
			return nil, up.lost(err)
		case k == kindStart && len(cards) == size:
			up.awaitEnd()
			return cards, nil
		case k == kindTable:
			if cards, err = decodeTable(cards, message, size); err != nil {
				return nil, err
			}
			r.repeat(k, message)
			if len(cards) == size {
				_ = up.send(kindConfirm, nil)
			}
		case k == kindFailure:
			return nil, up.lastWords(message)
		default:
			return nil, errMalformed
		}
	}
}

// lastWords returns the failure in a message, once the others have been told as well.
func (up uplink) lastWords(message []byte) error {
	f, err := decodeFailure(message)
	if err != nil {
		return err
	}
	up.awaitEnd()
	return f
}

// awaitEnd waits until the other ranks have been sent the outcome. This process may
// host the root, and may exit as soon as Join returns.
func (up uplink) awaitEnd() {
	_ = up.conn.SetDeadline(time.Now().Add(grace))
	for {
		k, _, err := up.receive()
		if err != nil || k == kindEnd {
			return
		}
	}
}

// lost blames the parent, if there is one, for the end of the connection.
func (up uplink) lost(err error) error {
	switch {
	case up.parent == noParent:
		return err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &failure{reason: fmt.Sprintf("no answer came by way of rank %d, on the path to the job's root", up.parent)}
	}
	return &failure{reason: fmt.Sprintf("rank %d %s", up.parent, loss(up.parent, err).how)}
}

// explain turns the error of an exchange into one for the user.
func explain(ctx context.Context, err error) error {
	f, failed := errors.AsType[*failure](err)
	if failed && f.awaited != "" {
		// Somebody ran out of time. If this rank is about to as well, the other
		// is not to blame, and the absent ones are.
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", f.awaited, fault.Ended(ctx))
		case <-time.After(together):
		}
	}
	switch {
	case failed && ctx.Err() != nil:
		return fmt.Errorf("%w (%w)", f, fault.Ended(ctx))
	case failed:
		return f
	case ctx.Err() != nil:
		return fmt.Errorf("gave up waiting for the job's root, which did not say which ranks are missing: %w", fault.Ended(ctx))
	}
	return fmt.Errorf("lost the job's root before all ranks had joined; the process that made the ID may have exited, or the ID is already used: %w", err)
}
