package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/hashtab"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// Abort ends the connection at once, and drops the peer's unmatched messages.
func (c *Session) Abort(cause error) {
	c.closing.reported = true
	c.abort(cause)
	h := c.worker
	for _, s := range append(h.scopes.all(), &h.scopes.unopened) {
		for _, m := range s.unexpected.RemoveFunc(func(_ tagmatch.PeerID, _ uint64, m *message) bool { return m.session == c }) {
			h.release(m)
		}
	}
}

// WriteOff ends the connection to a peer that has failed, if it has not ended, and
// keeps the worker's Close from reporting what was lost with it.
func (c *Session) WriteOff(cause error) {
	c.closing.reported = true
	c.Fail(cause)
}

func (c *Session) abort(cause error) {
	c.sayAbort(cause)
	c.end(c.errorf("%w: %w", endpoint.ErrAborted, cause))
}

// sayAbort tries to tell the peer why the link is about to end.
func (c *Session) sayAbort(cause error) {
	if c.primary != nil && !c.closing.sentAck {
		text := cause.Error()
		c.emit(wire.Header(wire.Abort, 0, 0, 0), []byte(text[:min(len(text), wire.Abort.MaxBody())]))
		c.flush() // if this does not get through, the peer sees the link end
	}
}

// Fail ends the connection because the peer cannot be reached.
func (c *Session) Fail(cause error) {
	switch {
	case c.closing.gotAck && (c.bulk.channel == nil || c.in.announced.Len() == 0): // it had said all that it had to
		c.end(c.out.refusal)
	case c.primary == nil && c.closing.local && c.out.pending == 0: // it was never needed
		c.end(c.out.refusal)
	case errors.Is(cause, endpoint.ErrPeerClosed):
		c.end(c.errorf("%w", cause))
	default:
		c.end(c.errorf("%w: %w", endpoint.ErrPeerFailed, cause))
	}
}

// Discard ends a connection that has had no link and no sends, without holding
// it against the peer: receives that name the peer fare as if it had never been.
func (c *Session) Discard(cause error) {
	if c.ended != nil {
		return
	}
	c.release(c.errorf("%w", cause))
	if earlier := c.worker.gone[c.peer]; earlier != nil {
		c.worker.failNamed(earlier)
	}
}

// end is the end of the peer. Whole messages from it stay receivable.
func (c *Session) end(why error) {
	if c.ended == nil {
		c.release(why)
		c.worker.mourn(c)
	}
}

// release ends the session and closes its links, without waiting for that. An operation
// whose buffer the primary link or the peer may still use stays pending until finishRelease.
func (c *Session) release(why error) {
	h := c.worker
	c.ended, c.out.refusal = why, why
	h.past.add(c.traffic)
	if begun := c.traffic.MessagesSent > 0 || c.out.next > 0; begun && !c.closing.gotAck && c.closing.loss == nil {
		c.closing.loss = fmt.Errorf("messages sent were not confirmed: %w", why)
	}

	primary := c.primary
	for _, p := range c.rails.paths {
		h.closeLink(p.detach())
	}
	if c.rails.drainTimer != nil {
		c.rails.drainTimer.Stop()
	}
	var deviceLink device.Link
	if d := c.devices.companion; d != nil {
		h.Remove(&d.entry)
		deviceLink = d.link
	}
	c.primary, c.rails, c.bulk.channel, c.held = nil, rails{}, nil, false
	c.failUnsharedOperations()
	c.takeBackCredit()
	delete(h.sessions, c.peer)
	c.cancel(why)

	if primary == nil {
		c.finishRelease(nil)
		return
	}
	link := primary.detach()
	var closeErr error
	h.background.run(func() {
		closeErr = link.Close()
		if deviceLink != nil {
			deviceLink.Close()
		}
	}, func() { c.finishRelease(closeErr) })
}

// failUnsharedOperations fails the operations whose buffers neither the link nor the peer can reach.
func (c *Session) failUnsharedOperations() {
	for _, s := range slices.Collect(c.out.announced.All()) {
		switch {
		case s.verdict.reached:
		case s.writing() || s.source().exposed():
			s.lost(c.ended) // a Flush must report it, even before it has completed
		default:
			s.fail(c.ended)
		}
	}
	for _, sends := range []*list[send]{&c.bulk.leaving, &c.out.unflushed, &c.out.queued} {
		for _, s := range sends.appendTo(nil) {
			s.lost(c.ended)
			if !s.source().exposed() {
				s.finish(c.ended)
			}
		}
	}
	for _, m := range slices.Collect(c.in.announced.All()) {
		if r := m.receive; r == nil || !r.reading() && !r.exposure.exposed() {
			m.withdraw(c.ended)
		}
	}
}

// finishRelease fails the remaining operations, given the result of the link's Close.
func (c *Session) finishRelease(closeErr error) {
	for _, s := range c.sends() {
		if s.verdict.reached {
			s.finish(s.verdict.err)
		} else {
			s.finish(c.ended)
		}
	}
	for _, m := range slices.Collect(c.in.announced.All()) {
		if errors.Is(closeErr, tl.ErrStillWriting) && m.receive.exposure.exposed() {
			m.withdraw(fmt.Errorf("%w; %w", c.ended, endpoint.ErrBufferLost))
		} else {
			m.withdraw(c.ended)
		}
	}
	c.remote, c.control, c.devices.companion = remote{}, nil, nil
	c.out.announced, c.in.announced = hashtab.Table[*send]{}, hashtab.Table[*message]{}
	close(c.released)
}

// awaitRelease waits for finishRelease of a session that has ended. Its caller does not hold the lock.
func (c *Session) awaitRelease() { <-c.released }
