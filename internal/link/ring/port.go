package ring

import (
	"io"
	"net"
	"sync/atomic"

	"github.com/tagwire/tagwire/tl"
)

// A Port is one side's end of a pair of rings. It keeps the rules of [tl.Link],
// so a link can embed one and add only a doorbell and a way to end.
//
// Except for [Port.HangUp], its methods are for one goroutine at a time.
type Port struct {
	out      producer
	in       consumer
	receiver tl.Receiver
	doorbell func()
	armed    bool
	hungUp   atomic.Bool
	exchange exchangeBuffers
}

// Init sets up a port that produces into out and consumes from in, which may be
// the same ring. The port calls doorbell, from Send or Poll, to signal the peer.
func (p *Port) Init(out, in *Ring, doorbell func()) {
	p.out = producer{ring: out, shared: out.shared, limit: slotCount}
	p.in = consumer{ring: in, shared: in.shared}
	p.doorbell = doorbell
}

// Start implements [tl.Link].
func (p *Port) Start(r tl.Receiver) { p.receiver = r }

// Poll implements [tl.Link].
func (p *Port) Poll() (progressed bool, err error) {
	if p.armed {
		p.disarm()
	}
	if p.in.err != nil {
		return false, p.in.err
	}
	// The end is read before the ring, so that an empty ring means that every
	// frame sent before the end has been delivered.
	ended := p.ended()
	if p.in.pending() {
		return p.deliver()
	}
	if !ended {
		return false, nil
	}
	if p.out.err != nil {
		return false, p.fail(p.out.err)
	}
	return false, p.fail(io.EOF)
}

// Arm implements [tl.Link].
func (p *Port) Arm() bool {
	if p.ended() {
		return false
	}
	p.armed = true
	p.in.shared.wantsFrame.raised.Store(1)
	return !p.in.pending() && p.out.arm()
}

func (p *Port) disarm() {
	p.armed = false
	p.in.shared.wantsFrame.take()
	p.out.shared.wantsRoom.take()
}

// HangUp records that the peer will send no more: Poll reports [io.EOF] once the
// ring is empty. Any goroutine may call it, and must then see that Poll is called.
func (p *Port) HangUp() { p.hungUp.Store(true) }

// Detach ends the port. No method touches the rings' memory afterwards.
func (p *Port) Detach() {
	p.armed = false
	p.in.err = net.ErrClosed
	p.out.fail(net.ErrClosed)
}

// ended reports whether Poll has an error to give, now or once the ring is empty.
func (p *Port) ended() bool { return p.out.err != nil || p.hungUp.Load() }

// fail ends both directions with err, and returns it.
func (p *Port) fail(err error) error {
	p.in.err = err
	p.out.fail(err)
	return err
}
