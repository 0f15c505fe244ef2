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

// deadlineSlack is how far apart two ranks' contexts may end and still count as having the
// same deadline.
const deadlineSlack = time.Second

// Join registers e with the root and returns the payloads of all ranks, by rank.
//
// If ctx ends first, the job fails for all; the error wraps ctx's and says
// which ranks were missing. Asking the root that takes one round trip, or two
// seconds if it does not answer.
func Join(ctx context.Context, t RootInfo, e Entry) (payloads [][]byte, err error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	root, err := dial(ctx, t.Target(), e.Network)
	if err != nil {
		return nil, err
	}
	return joinThrough(ctx, root, t.Target(), e)
}

// joinThrough is the part of Join that follows the dialing. It closes root.
func joinThrough(ctx context.Context, root *channel, target Target, e Entry) ([][]byte, error) {
	r := startRelay(target, e)
	var payloads [][]byte
	up, err := sendEntry(ctx, root, target.Key, e, r)
	if err == nil {
		r.setUplink(up.channel)
		payloads, err = exchange(ctx, up, e.Size, r)
	}
	up.conn.Close()
	r.finish(err)
	if err != nil {
		return nil, explain(ctx, err)
	}
	return payloads, nil
}

// sendEntry sends the rank's entry, and moves the rank to a parent if the root assigns one.
// Here and in exchange, a failure that the root reports is returned as a *failure.
func sendEntry(ctx context.Context, root *channel, key handshake.Key, e Entry, r *relay) (uplink, error) {
	up := uplink{root, noParent}
	// A rank whose context has ended still needs the root's answer, which comes at once.
	defer context.AfterFunc(ctx, func() { _ = root.conn.SetDeadline(time.Now().Add(grace)) })()
	if err := errors.Join(r.offer(root), root.send(kindEntry, e.encode())); err != nil || r == nil {
		return up, err
	}
	k, message, err := root.receive()
	switch {
	case err != nil, k == kindStay:
		return up, err
	case k == kindFailure:
		return up, up.readFailure(message)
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
	var payloads [][]byte
	for {
		k, message, err := up.receive()
		switch {
		case err != nil:
			return nil, up.lost(err)
		case k == kindStart && len(payloads) == size:
			up.awaitEnd()
			return payloads, nil
		case k == kindTable:
			payloads, err = decodeTable(payloads, message, size)
			if err != nil {
				return nil, err
			}
			r.repeat(k, message)
			if len(payloads) == size {
				_ = up.send(kindConfirm, nil)
			}
		case k == kindFailure:
			return nil, up.readFailure(message)
		default:
			return nil, errMalformed
		}
	}
}

// readFailure decodes a failure message, and returns it after the other ranks have been sent
// it too.
func (up uplink) readFailure(message []byte) error {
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

// lost returns the error for a broken uplink. It names the parent, if there is one.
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
		// Another rank has timed out. If this rank is about to as well, report the missing
		// ranks instead of blaming that one.
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", f.awaited, fault.Ended(ctx))
		case <-time.After(deadlineSlack):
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
