package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/wire"
)

// A connection closes in two steps each way. A side that closes, or hears that
// the other does, takes no new sends and says Bye when its old ones are over.
// Once both have, each says ByeAck when it has taken in all that it matched. That
// is its last frame, so a side that has sent one and had one can drop the link
// with nothing unread on either end.
type closing struct {
	begun           bool
	local           bool // this side wants to close, and refuses unmatched announcements
	sentBye, gotBye bool
	sentAck, gotAck bool

	// loss says why some message may not have reached the peer.
	loss error
	// reported is set once the user has closed or aborted this connection.
	reported bool
}

// BeginClose starts an orderly close.
func (c *Session) BeginClose() {
	if c.closing.local || c.ended != nil {
		return
	}
	c.closing.begun, c.closing.local = true, true
	if c.out.refusal == nil {
		c.out.refusal = c.errorf("the endpoint is %w", endpoint.ErrClosed)
	}
	// The table's own order is random, and would show in the frames.
	oldestFirst := func(a, b *message) int { return cmp.Compare(a.number, b.number) }
	for _, m := range slices.SortedFunc(c.in.announced.All(), oldestFirst) {
		if m.receive == nil {
			m.refuse()
		}
	}
	c.pumpNow()
}

// Close closes the connection and waits for the end, which it forces if ctx
// ends first. It takes the lock itself.
func (c *Session) Close(ctx context.Context) error {
	c.worker.Lock()
	c.BeginClose()
	if c.ended == nil {
		c.worker.HandOff()
	}
	c.worker.Unlock()

	select {
	case <-c.ctx.Done():
	case <-ctx.Done():
	}

	defer c.awaitRelease()
	c.worker.Lock()
	defer c.worker.Unlock()
	c.closing.reported = true
	if c.ended != nil {
		return c.closing.loss
	}
	cause := fmt.Errorf("closing: %s: %w", c.closeObstacle(), fault.Ended(ctx))
	c.abort(cause)
	return c.errorf("%w", fault.As(endpoint.ErrAborted, cause))
}

func (c *Session) closeObstacle() string {
	oldest := c.out.queued.first()
	for s := range c.out.announced.All() {
		if oldest == nil || !oldest.announced || s.number < oldest.number {
			oldest = s
		}
	}
	switch {
	case oldest != nil:
		return fmt.Sprintf("%v (the oldest of %d pending): %s", oldest, c.out.pending, oldest.obstacle())
	case c.primary == nil:
		return "the connection has not been made yet"
	default:
		return "the peer has not confirmed what was sent"
	}
}

func (c *Session) onBye() error {
	if c.closing.gotBye {
		return errors.New("it is the second")
	}
	c.closing.begun, c.closing.gotBye = true, true
	if c.out.refusal == nil {
		c.out.refusal = c.errorf("%w", endpoint.ErrPeerClosed)
	}
	c.takeBackCredit()
	c.schedule()
	return nil
}

func (c *Session) onByeAck() error {
	if !c.closing.sentBye || !c.closing.gotBye {
		return errors.New("it comes before both goodbyes")
	}
	c.closing.gotAck = true
	c.schedule()
	return nil
}

// pumpClose takes the next steps of a close. No control frame is waiting.
func (c *Session) pumpClose() (o outcome) {
	cl := &c.closing
	if !cl.sentBye && c.out.pending == 0 {
		cl.sentBye = c.emit(wire.Header(wire.Bye, 0, 0, 0), nil)
		if !cl.sentBye {
			return refused
		}
		o = moved
	}
	if cl.sentBye && cl.gotBye && !cl.sentAck && c.in.announced.Len() == 0 {
		cl.sentAck = c.emit(wire.Header(wire.ByeAck, 0, 0, 0), nil)
		if !cl.sentAck {
			return o | refused
		}
		o = moved
	}
	o |= c.flush()
	if cl.sentAck && cl.gotAck && o&refused == 0 {
		c.end(c.out.refusal)
	}
	return o
}
