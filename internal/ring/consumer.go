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
	published position // as the producer has been told
	err       error
}

// pending reports whether the next slot has been written since its last lap.
func (c *consumer) pending() bool {
	n := c.tail.slots
	return uint32(c.shared.slots[n%slotCount].control.Load()) != stamp(n)-slotCount
}

// deliver hands the receiver up to maxBatch frames, and stops early once their
// bodies amount to the bulk area or [tl.MaxCopy].
func (p *Port) deliver() (progressed bool, err error) {
	in, r := &p.in, p.in.ring
	first := in.tail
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
		if limit := MaxBody(len(r.bulk)); n > uint32(limit) {
			err = p.fail(fmt.Errorf("%w: a frame claims a body of %d bytes, and the limit is %d", ErrDamaged, n, limit))
			break
		}
		offset, next := r.place(in.tail.bulk, n)
		more = p.receiver.Deliver(s.header, r.bulk[offset:offset+n:offset+n]) && next-first.bulk < min(r.bulkSize, tl.MaxCopy)
		in.tail = position{slots: in.tail.slots + 1, bulk: next}
		// The producer can refill this space while the next body is handled.
		p.publish()
	}
	if in.tail != in.published {
		p.publish()
	}
	return in.tail.slots != first.slots, err
}

// publish gives what has been consumed back to the producer.
func (p *Port) publish() {
	p.in.published = p.in.tail
	p.in.shared.consumed.Store(p.in.tail.pack())
	if p.in.shared.wantsRoom.take() {
		p.doorbell()
	}
}
