package peer

import (
	"iter"
	"maps"
	"slices"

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

// CancelAll cancels every send and receive whose tag has the given bits under
// mask. Each unmatched receive's own mask must include those bits.
func (h *Hub) CancelAll(tag, mask uint64, cause error) {
	h.FailReceives(func(sel tagmatch.Selector) bool { return Within(sel, tag, mask) }, cause)
	for _, c := range slices.Collect(h.Conns()) {
		sends := slices.Collect(c.out.announced.All())
		sends = c.out.queued.appendTo(c.out.unflushed.appendTo(sends))
		for _, s := range sends {
			if s.Tag&mask == tag {
				s.cancel(cause)
			}
		}
		for m := range c.in.announced.All() {
			if m.receive != nil && m.tag&mask == tag {
				m.receive.cancelMatched(cause)
			}
		}
		c.pumpNow()
	}
}

// Within reports whether the tags that sel takes have the given bits under mask.
func Within(sel tagmatch.Selector, tag, mask uint64) bool {
	selected, _ := sel.Tag()
	return selected&mask == tag
}
