package peer

import (
	"iter"
	"maps"
	"slices"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

// A Tenant is a layer that has a hub to itself, as communicators do. Its methods
// may be called during delivery, so they must start nothing.
type Tenant interface {
	// Notice takes news that a peer's tenant has sent. It owns body.
	Notice(from *Conn, body []byte)
	// Ended reports the end of a connection.
	Ended(c *Conn)
	// Refuses reports whether no receive will ever take a message with this tag.
	Refuses(tag uint64) bool
	// Lost reports a send that was accepted and has failed. The connection's
	// Close leaves it to the tenant to tell the user.
	Lost(tag uint64, err error)
}

// Lease gives the hub to a tenant. From then on a connection that has ended is
// never made again.
func (h *Hub) Lease(t Tenant) { h.tenant = t }

// Connect returns the connection to the worker with a marshalled address,
// without waiting for it to be made.
func (h *Hub) Connect(address []byte) (*Conn, error) { return h.config.Connect(address) }

// Conns returns the connections that have not ended.
func (h *Hub) Conns() iter.Seq[*Conn] { return maps.Values(h.conns) }

// Notify sends news to the peer's tenant, cut to the length of a notice. It needs
// no credit, and arrives before anything that is sent later. It does not count as
// a message, so nobody is told if it is lost. The caller leaves body alone.
func (c *Conn) Notify(body []byte) {
	if c.ended == nil && !c.closing.sentAck {
		c.control = append(c.control, frame{wire.Header(wire.Notice, 0, 0, 0), body[:min(len(body), wire.Notice.MaxBody())]})
		c.pumpNow()
	}
}

func (h *Hub) onNotice(from *Conn, body []byte) {
	if h.tenant != nil {
		h.tenant.Notice(from, slices.Clone(body))
	}
}

// WriteOff ends the connection to a peer that has failed, if it has not ended, and
// keeps the worker's Close from reporting what was lost with it.
func (c *Conn) WriteOff(cause error) {
	c.closing.reported = true
	c.Fail(cause)
}

// CancelAll cancels every send and receive whose tag has the given bits under
// mask. Each unmatched receive's own mask must include those bits.
func (h *Hub) CancelAll(tag, mask uint64, cause error) {
	h.FailReceives(func(sel tagmatch.Selector) bool { return Within(sel, tag, mask) }, cause)
	for _, c := range slices.Collect(h.Conns()) {
		for _, s := range c.sends(tag, mask) {
			s.cancel(cause)
		}
		for m := range c.in.announced.All() {
			if m.receive != nil && m.tag&mask == tag {
				m.receive.cancelMatched(cause)
			}
		}
		c.pumpNow()
	}
	if h.stager != nil {
		for _, r := range h.stager.landing.appendTo(nil) {
			if r.device.status.Tag&mask == tag {
				r.cancelMatched(cause)
			}
		}
	}
}

func (c *Conn) sends(tag, mask uint64) []*send {
	sends := c.out.queued.appendTo(c.out.unflushed.appendTo(slices.Collect(c.out.announced.All())))
	sends = c.bulk.leaving.appendTo(sends)
	return slices.DeleteFunc(sends, func(s *send) bool { return s.Tag&mask != tag })
}

// Sends returns the pending sends whose tags have the given bits under mask.
func (c *Conn) Sends(tag, mask uint64) (handles []request.Handle) {
	for _, s := range c.sends(tag, mask) {
		handles = append(handles, s.Handle())
	}
	return handles
}

// Looping reports whether a worker's connection to itself has messages that have
// not yet reached the matcher. It has none once both its sides agree on the credit
// that is left, and on the number of the next announcement.
func (c *Conn) Looping() bool {
	return c.ended == nil && !c.closing.begun &&
		(!c.out.queued.empty() || c.credit.have != c.credit.given || c.out.next != c.in.next)
}

// Purge drops the unmatched messages that the tenant now refuses.
func (h *Hub) Purge() {
	var refused []*message
	h.unexpected.RemoveFunc(func(_ tagmatch.PeerID, tag uint64, m *message) bool {
		if h.tenant.Refuses(tag) {
			refused = append(refused, m)
		}
		return false
	})
	for _, m := range refused {
		m.refuse()
	}
}

// Within reports whether the tags that sel takes have the given bits under mask.
func Within(sel tagmatch.Selector, tag, mask uint64) bool {
	selected, _ := sel.Tag()
	return selected&mask == tag
}
