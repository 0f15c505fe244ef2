package peer

import (
	"time"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A receive is a receive or a probe.
type receive struct {
	request.Op
	hub    *Hub
	buf    mem.Buffer
	entry  tagmatch.Entry[*receive]
	since  time.Duration // on the engine's clock
	guard  Guard
	probe  bool
	device *inbound // nil unless the bytes go to a device

	// msg is what a probe has claimed, or the announcement that a receive has
	// matched. The rest is used by rendezvous alone.
	msg     *message
	node    node[receive]
	sink    tl.Sink // the guard, if it is one
	planned bool    // grant and machine are set
	granted bool    // the grant has gone out
	grant   rndv.Grant
	machine rndv.Receiver
	verdict verdict
	ownKey  []byte      // not empty while buf is exposed
	cause   error       // of a cancellation that came after the match
	grace   *time.Timer // set with cause
}

// A Guard vets the message that a receive has matched, before any of it is
// taken in. It is called during delivery.
type Guard interface {
	// Admit returns the error with which the receive is to fail, or nil.
	Admit(stamp wire.Stamp, size int) error
}

// sinkUnit divides the offset of all that a sink is given, so that no number is
// cut in two.
const sinkUnit = 8

// StartRecv begins a receive. Its arguments just fit in registers.
func (h *Hub) StartRecv(buf mem.Buffer, sel tagmatch.Selector) *request.Op {
	r, ok := h.spareReceives.Get().(*receive)
	if !ok {
		r = h.newReceive()
	}
	r.buf = buf
	r.since = h.Now()
	switch {
	case buf.Err() != nil:
		r.finish(request.Status{}, buf.Err())
	case buf.OnDevice():
		if r.watchDevice() {
			r.post(sel)
		}
	case h.unexpected.Len() > 0 || len(h.gone) > 0 || h.closed:
		r.post(sel)
	default: // what post would come to
		h.posted.Add(&r.entry, sel)
	}
	return &r.Op
}

// StartGuarded begins a receive from this peer that guard will vet. If guard is a
// [tl.Sink] as well, it is given the bytes, and buf says only how many there may be.
func (c *Conn) StartGuarded(buf mem.Buffer, tag uint64, guard Guard) *request.Op {
	r := c.hub.newReceive()
	r.buf, r.guard = buf, guard
	if !buf.OnDevice() || r.watchDevice() {
		r.post(tagmatch.Tag(tag).From(c.peer))
	}
	return &r.Op
}

func (h *Hub) newReceive() *receive {
	r, ok := h.spareReceives.Get().(*receive)
	if !ok {
		r = &receive{hub: h}
		r.node.item, r.entry.Value = r, r
		r.Init(h.Engine, &h.spareReceives, r)
	}
	r.since = h.Now()
	return r
}

// post matches the receive with a message that is here, or queues it.
func (r *receive) post(sel tagmatch.Selector) {
	h := r.hub
	if h.closed {
		r.finish(request.Status{}, ErrWorkerClosed)
		return
	}
	if h.unexpected.Len() > 0 {
		if m, ok := h.unexpected.Claim(sel); ok {
			r.takeNow(m)
			return
		}
	}
	if len(h.gone) > 0 {
		if source, named := sel.Source(); named && h.gone[source] != nil && h.conns[source] == nil {
			r.finish(request.Status{}, h.gone[source].ended)
			return
		}
	}
	h.posted.Add(&r.entry, sel)
}

// take gives the receive the message that it has matched.
func (r *receive) take(m *message) {
	switch {
	case r.probe:
		r.msg = m
		r.finish(m.status(), nil)
	case m.announced:
		r.msg, m.receive = m, r
		if err := r.admit(m.status(), m.stamp); err != nil {
			m.conn.post(wire.Header(wire.Stop, m.number, uint64(wire.Abandoned), 0))
			r.endTransfer(err)
			return
		}
		if r.device != nil {
			r.device.grant()
			return
		}
		m.conn.in.granting.push(&r.node)
		m.conn.schedule()
	case m.err != nil:
		r.finish(m.status(), m.err)
		r.hub.release(m)
	default:
		r.fill(m.conn.peer, m.tag, m.stamp, m.data)
		r.hub.release(m)
	}
}

// takeNow is take outside delivery, when the grant can go at once.
func (r *receive) takeNow(m *message) {
	c, rendezvous := m.conn, m.announced && !r.probe
	if r.take(m); rendezvous {
		c.pump()
	}
}

// room returns the buffer, and reports whether a message of n bytes, with elem as the
// low part of its stamp, need only be copied there.
func (r *receive) room(n int, elem uint64) ([]byte, bool) {
	room, contiguous := r.buf.Bytes()
	return room, contiguous && r.guard == nil && !r.probe && n <= len(room) && elemsMatch(elem, r.buf.ElemID())
}

// fill completes the receive with a whole message.
func (r *receive) fill(source tagmatch.PeerID, tag uint64, stamp wire.Stamp, data []byte) {
	status := request.Status{Source: source, Tag: tag, Len: len(data)}
	if r.guard != nil || !elemsMatch(stamp.Low, r.buf.ElemID()) {
		if err := r.admit(status, stamp); err != nil {
			r.finish(status, err)
			return
		}
		if sink, ok := r.guard.(tl.Sink); ok {
			sink.Consume(0, data[:min(len(data), r.buf.Len())])
			r.complete(status, r.truncation(len(data)))
			return
		}
	}
	if r.device != nil {
		r.device.land(status, r.truncation(len(data)), data[:min(len(data), r.buf.Len())])
		return
	}
	r.buf.CopyIn(data, 0)
	r.complete(status, r.truncation(len(data)))
}

// admit returns the error with which the receive refuses a message that it has matched, or nil.
func (r *receive) admit(m request.Status, stamp wire.Stamp) error {
	switch {
	case r.guard != nil:
		return r.guard.Admit(stamp, m.Len)
	case m.Len > 0 && !elemsMatch(stamp.Low, r.buf.ElemID()):
		return &ElemError{Source: m.Source, Tag: m.Tag, Sent: stamp.Low, Want: r.buf.Elem()}
	}
	return nil
}

func (r *receive) truncation(size int) error {
	if size <= r.buf.Len() {
		return nil
	}
	return &fault.TruncatedError{Len: size, Capacity: r.buf.Len()}
}

func (r *receive) finish(status request.Status, err error) {
	if r.device != nil {
		r.device.release()
	}
	r.complete(status, err)
}

// complete is finish for a receive whose bytes go to no device.
func (r *receive) complete(status request.Status, err error) {
	r.buf, r.guard = mem.Buffer{}, nil
	r.Complete(status, err)
}

// Cancel ends an unmatched receive at once.
func (r *receive) Cancel(cause error) {
	if r.msg != nil || r.landing() {
		r.cancelMatched(cause)
		return
	}
	r.hub.posted.Cancel(&r.entry)
	r.finish(request.Status{}, r.Unmatched(cause))
}

// Unmatched returns the error of giving up on a pending receive, or nil if it
// has matched a message.
func (r *receive) Unmatched(cause error) error {
	if r.msg != nil || r.landing() {
		return nil
	}
	return &fault.UnmatchedError{Selector: r.entry.Selector(), Err: cause}
}

// FailReceives completes with err the unmatched receives and probes whose
// selectors are chosen.
func (h *Hub) FailReceives(chosen func(tagmatch.Selector) bool, err error) {
	for _, r := range h.posted.RemoveFunc(func(sel tagmatch.Selector, _ *receive) bool { return chosen(sel) }) {
		r.finish(request.Status{}, err)
	}
}
