package rdma

import "github.com/tagwire/tagwire/tl"

// spareCredit is reserved for a packet that returns credits. Without it, two peers that had
// both run out would wait for each other.
const spareCredit = 1

// Send posts the first frame after a Flush at once, and gathers those that follow.
func (l *link) Send(h tl.Header, body []byte) bool {
	o := &l.out
	if o.filling != nil && len(o.filling)+frameHeaderSize+len(body) > maxPacket-trailerSize {
		l.seal()
		if o.chain.n == maxChain {
			l.post()
		}
	}
	if l.err != nil {
		return false
	}
	if o.filling == nil {
		l.refused = !o.canBegin(spareCredit)
		if l.refused {
			l.post()
			return false
		}
		o.begin()
	}
	used := len(o.filling)
	o.filling = o.filling[:used+putFrame(o.filling[used:maxPacket], h, body)]
	if !l.gathering {
		l.gathering = true
		l.post()
	}
	return true
}

// Flush always finishes, because a packet gets its credit and its room when it is begun. A
// frame counts as having left the process once it has been posted to the device.
func (l *link) Flush() bool {
	l.gathering = false
	l.post()
	return true
}

func (l *link) seal() {
	p := preamble{credits: l.in.grant(), epoch: l.readyEpoch, hasTrailer: l.sentEpoch != l.readyEpoch}
	if p.hasTrailer {
		p.qpNumbers = l.readyNumbers
	}
	l.out.seal(p)
	l.sentEpoch = l.readyEpoch
}

// post hands every accepted frame to the device.
func (l *link) post() {
	if l.err != nil {
		return
	}
	if l.out.filling != nil {
		l.seal()
	}
	l.fail(l.out.chain.post(l.qp))
}

// sendUpdate sends a packet if the peer needs credits or a new epoch now, and cannot wait for
// the next frame to carry them.
func (l *link) sendUpdate() {
	spare := spareCredit
	switch {
	case l.err != nil:
		return
	case l.in.peerNeedsCredit():
		l.fail(l.in.repost())
		spare = 0
	case l.sentEpoch == l.readyEpoch:
		return
	}
	if l.out.filling == nil && l.out.canBegin(spare) {
		l.out.begin()
	}
	l.post()
}
