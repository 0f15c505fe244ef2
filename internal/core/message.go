package core

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tagmatch"
)

var errClaimUsed = fault.Newf(endpoint.ErrCollected, "the probed message has been received already, or no Probe returned it")

// A message is an eager or prefetched message that came before its receive, or the
// record of an announced one.
type message struct {
	session                 *Session
	scopeID, tag, immediate uint64
	size                    int
	// data is the whole of an eager message, or an announced one's key.
	data   []byte
	cost   int // what it holds of the budget
	entry  tagmatch.Entry[*message]
	holder *Scope // whose queue it has been put in, if any

	announced   bool // it is in its session's table
	onDevice    bool // its key is the device lane's
	keyDue      bool // that key is still to come
	prefetching bool // it has been granted out of the budget, and its bytes are still to come
	claimed     bool // a probe has matched it, or it is the data of an active message
	number      uint64
	receive     *receive // that has matched it
	err         error    // why it was withdrawn after a probe had claimed it

	// node is its place among the prefetchable. It is nil until it is needed, so that the
	// record of an eager message stays within what its credit pays for.
	node *node[message]

	generation uint64 // see Claim
}

func (m *message) status() request.Status {
	return request.Status{Source: m.session.peer, Tag: m.tag, Len: m.size, Immediate: m.immediate}
}

func (m *message) String() string {
	switch m.scopeID {
	case wire.ActiveScope:
		return fmt.Sprintf("an active message of %d bytes", m.size)
	case wire.ReplyScope:
		return fmt.Sprintf("a reply of %d bytes", m.size)
	}
	return fmt.Sprintf("a message of %d bytes with tag %d", m.size, m.tag)
}

// removeAnnouncement takes an announcement out of its session's table.
func (m *message) removeAnnouncement() {
	sess := m.session
	m.announced = false
	m.leavePrefetchable()
	sess.in.announced.Delete(m.number, 0)
	if sess.closing.begun {
		sess.schedule()
	}
}

// withdraw ends an announced message that will not arrive.
func (m *message) withdraw(err error) {
	if m.receive != nil {
		m.receive.endTransfer(err)
		return
	}
	m.removeAnnouncement()
	if m.claimed {
		m.err = err
		return
	}
	m.holder.unexpected.Cancel(&m.entry)
	m.session.worker.release(m)
}

// refuse turns down a message that no receive has matched.
func (m *message) refuse() {
	sess := m.session
	if !m.announced {
		m.holder.unexpected.Cancel(&m.entry)
		sess.worker.release(m)
		return
	}
	sess.post(wire.Header(wire.Stop, m.number, uint64(wire.Refused), 0))
	m.withdraw(cmp.Or(sess.out.refusal, endpoint.ErrClosed))
}

// discard drops a message that is in no queue and has no receive. Its send succeeds.
func (m *message) discard() {
	sess := m.session
	if m.announced {
		sess.tell(wire.Header(wire.Stop, m.number, uint64(wire.Abandoned), 0), nil)
		m.removeAnnouncement()
	}
	sess.worker.release(m)
}

// A Claim is a message that a probe has taken out of matching.
type Claim struct {
	scope      *Scope
	msg        *message
	generation uint64
}

// A Probe is a receive that claims its message without taking it in.
type Probe struct{ r *receive }

// StartProbe begins a probe. Its Wait must follow.
func (s *Scope) StartProbe(sel tagmatch.Selector) Probe {
	r := s.newReceive()
	r.probe = true
	r.post(sel)
	return Probe{r}
}

// Wait waits for the message.
func (p Probe) Wait(ctx context.Context) (Claim, request.Status, error) {
	r := p.r
	r.Await(ctx)
	m, scope := r.msg, r.scope
	r.probe, r.msg = false, nil
	status, err := r.Collect()
	if err != nil {
		return Claim{}, status, err
	}
	return Claim{scope, m, m.generation}, status, nil
}

func (c Claim) used() bool { return c.msg.generation != c.generation }

// IRecv begins to receive the message. The selector is ignored. It takes the lock itself.
func (c Claim) IRecv(into *Receive) request.Handle {
	if c.scope == nil {
		return request.Settled(errClaimUsed)
	}
	c.scope.worker.Lock()
	defer c.scope.worker.Unlock()
	r := c.scope.newReceive()
	switch {
	case c.used():
		r.finish(request.Status{}, errClaimUsed)
	case !r.prepare(into):
	case r.device != nil && c.used(): // prepare released the lock
		r.finish(request.Status{}, errClaimUsed)
	default:
		c.msg.generation++
		r.takeNow(c.msg)
	}
	return r.Handle()
}
