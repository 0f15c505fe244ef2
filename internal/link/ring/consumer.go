package ring

import (
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// maxBatch is the most frames that one Poll delivers. It is well under
// slotCount, so that a stream's producer has room while a batch is handled.
const maxBatch = 64

// A consumer is the private state of a ring's receiving side.
type consumer struct {
	ring      *Ring
	shared    *shared // ring.shared, one load nearer
	tail      position
	published position    // as the producer has been told
	peeked    uint32      // the count of bulk bytes after the frame that PeekLong returned
	latest    peekedFrame // of the frame that PeekLong returned
	lastBatch uint32      // how many frames the last Poll that had any delivered
	err       error
}

// A peekedFrame is a body's length, and the count of slots after its frame.
type peekedFrame struct{ length, slots uint32 }

// pending reports whether the next slot has been written since its last lap.
func (c *consumer) pending() bool {
	n := c.tail.slots
	return uint32(c.shared.slots[n%slotCount].control.Load()) != stamp(n)-slotCount
}

// deliver hands the receiver up to maxBatch frames, and stops early once their
// bodies amount to the bulk area or [tl.MaxCopy].
func (p *Port) deliver() (progressed bool, err error) {
	in, r := &p.in, p.in.ring
	first, delivered := in.tail, uint32(0)
	if in.lastBatch > 1 {
		in.prefetch(uint32(in.shared.slots[first.slots%slotCount].control.Load() >> 32))
	}
	for more := true; more && in.tail.slots-first.slots < maxBatch; {
		s := &in.shared.slots[in.tail.slots%slotCount]
		control := s.control.Load()
		if got, want := uint32(control), stamp(in.tail.slots); got != want {
			if got != want-slotCount {
				err = p.fail(fmt.Errorf("%w: a frame has sequence number %d in place of %d", ErrDamaged, got, want))
			}
			break
		}

		n := uint32(control >> 32)
		if n <= MaxShort {
			more = p.receiver.Deliver(s.header, s.body[:n:n])
			in.tail.slots++
			continue
		}
		body, next := p.locate(s, n)
		if body == nil {
			err = p.fail(fmt.Errorf("%w: a frame claims a body of %d bytes, which is above the limit of %d or in an exchange buffer that its sender did not hold",
				ErrDamaged, n, MaxBody(len(r.bulk))))
			break
		}
		delivered += n
		more = p.receiver.Deliver(s.header, body) && delivered < min(r.bulkSize, tl.MaxCopy)
		in.tail = position{slots: in.tail.slots + 1, bulk: next}
		// The producer can refill this space while the next body is handled.
		p.publish()
	}
	if in.tail != in.published {
		p.publish()
	}
	in.lastBatch = in.tail.slots - first.slots
	return in.lastBatch > 0, err
}

// locate returns the body of the next frame, whose n bytes do not fit in its slot, and the
// count of bulk bytes after it. The body is nil if no working peer would have sent the frame.
func (p *Port) locate(s *slot, n uint32) (body []byte, next uint32) {
	r, tail := p.in.ring, p.in.tail
	if n > uint32(MaxBody(len(r.bulk))) {
		return nil, 0
	}
	if number := s.body[0]; n >= minExchanged && number != 0 {
		return p.exchange.receive(number, n, tail.slots), tail.bulk
	}
	offset, next := r.place(tail.bulk, n)
	return r.bulk[offset : offset+n : offset+n], next
}

// publish gives what has been consumed back to the producer.
func (p *Port) publish() {
	p.in.published = p.in.tail
	p.in.shared.consumed.Store(p.in.tail.pack())
	if p.in.shared.wantsRoom.take() {
		p.doorbell()
	}
}
