package ring

import "github.com/tagwire/tagwire/tl"

// Drop gives space back to the producer only once this many slots, or this share of
// the bulk area, have gathered. A producer that is out of room has far more than
// that on the way, so it is never left waiting for the remainder.
const (
	lazySlots = 32
	lazyShare = 8
)

// Peek returns the next frame and leaves it in the ring. The body is valid until the
// next call of any method. Whatever is wrong with the port, Peek finds no frame, and
// leaves it for Poll to report.
func (p *Port) Peek() (h tl.Header, body []byte, ok bool) {
	in := &p.in
	if in.err != nil {
		return h, nil, false
	}
	s := &in.shared.slots[in.tail.slots%slotCount]
	control := s.control.Load()
	if uint32(control) != stamp(in.tail.slots) {
		return h, nil, false
	}
	n := uint32(control >> 32)
	if n <= maxInline {
		in.peeked = in.tail.bulk
		return s.header, s.body[:n:n], true
	}
	if n > uint32(MaxBody(len(in.ring.bulk))) {
		return h, nil, false
	}
	var offset uint32
	offset, in.peeked = in.ring.place(in.tail.bulk, n)
	return s.header, in.ring.bulk[offset : offset+n : offset+n], true
}

// Drop consumes the frame that Peek has just returned.
func (p *Port) Drop() {
	in := &p.in
	in.tail = position{slots: in.tail.slots + 1, bulk: in.peeked}
	if in.tail.slots-in.published.slots >= lazySlots || in.tail.bulk-in.published.bulk >= in.ring.bulkSize/lazyShare {
		p.publish()
	}
}
