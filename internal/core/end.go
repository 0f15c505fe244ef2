package core

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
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
	if c.link != nil && !c.closing.sentAck {
		text := cause.Error()
		c.emit(wire.Header(wire.Abort, 0, 0, 0), []byte(text[:min(len(text), wire.Abort.MaxBody())]))
		c.flush() // if this does not get through, the peer sees the link end
	}
}

// Fail ends the connection because the peer cannot be reached.
func (c *Session) Fail(cause error) {
	switch {
	case c.closing.gotAck && (c.bulk.path == nil || c.in.announced.Len() == 0): // it had said all that it had to
		c.end(c.out.refusal)
	case c.link == nil && c.closing.local && c.out.pending == 0: // it was never needed
		c.end(c.out.refusal)
	case errors.Is(cause, endpoint.ErrPeerClosed):
		c.end(c.errorf("%w", cause))
	default:
		c.end(c.errorf("%w: %w", endpoint.ErrPeerFailed, cause))
	}
}

// diagnose adds to the cause of a link's failure any hint that the link has.
func diagnose(link tl.Link, cause error, silent bool) error {
	if d, ok := link.(tl.Diagnoser); ok {
		if hint := d.Diagnose(silent); hint != "" {
			return fmt.Errorf("%w (%s)", cause, hint)
		}
	}
	return cause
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

// release fails what is under way and frees what the connection holds.
func (c *Session) release(why error) {
	h := c.worker
	c.ended, c.out.refusal = why, why
	h.past.add(c.traffic)
	if begun := c.traffic.MessagesSent > 0 || c.out.next > 0; begun && !c.closing.gotAck && c.closing.loss == nil {
		c.closing.loss = fmt.Errorf("messages sent were not confirmed: %w", why)
	}

	stillWriting := false
	if c.link != nil {
		h.Remove(&c.entry)
		stillWriting = errors.Is(c.link.Close(), tl.ErrStillWriting)
		c.link, c.flusher, c.port, c.held = nil, nil, nil, false
	}
	if c.rails != nil {
		c.rails.close()
	}
	if c.devices.companion != nil {
		c.devices.companion.close()
	}
	c.rails, c.askRails, c.bulk.path = nil, nil, nil
	for _, s := range slices.Collect(c.out.announced.All()) {
		if s.verdict.reached {
			s.finish(s.verdict.err)
		} else {
			s.fail(why)
		}
	}
	for _, sends := range []*list[send]{&c.bulk.leaving, &c.out.unflushed, &c.out.queued} {
		for !sends.empty() {
			sends.first().fail(why)
		}
	}
	for _, m := range slices.Collect(c.in.announced.All()) {
		if stillWriting && m.receive != nil && len(m.receive.ownKey) > 0 {
			m.withdraw(fmt.Errorf("%w; %w", why, endpoint.ErrBufferLost))
		} else {
			m.withdraw(why)
		}
	}
	c.takeBackCredit()
	c.exposer, c.oneSided, c.mover, c.control, c.devices.companion = nil, nil, mover{}, nil, nil
	c.out.announced, c.in.announced = hashtab.Table[*send]{}, hashtab.Table[*message]{}

	delete(h.sessions, c.peer)
	c.cancel(why)
}
