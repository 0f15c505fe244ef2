package ring

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/tl"
)

// A body of minStreamed bytes or more that follows another with no reply between is part of a
// stream. Its latency does not matter, so it may bypass the cache. The producer is busy, so it
// claims no lines for the next.
const minStreamed = 1 << 10

// A producer is the private state of a ring's sending side.
type producer struct {
	ring   *Ring
	shared *shared // ring.shared, one load nearer
	head   position

	// What the consumer had freed when last asked: limit is the count of slots
	// at which the ring is full, and freed is its count of bulk bytes.
	limit, freed uint32

	refusal refusal
	err     error // once it is set, limit stays at head.slots

	burst burst

	receivedAtLastLong uint32 // the count of frames received, as of the last body outside a slot
	streaming          bool   // that body was part of a stream
	// Only bodies of like length can be timed against each other.
	long, streamed copier
}

// A refusal remembers that the caller is waiting for room. A later Send that
// succeeds does not end it, since that may be of another frame.
type refusal struct {
	pending  bool
	consumed position // the consumer's position at the latest refusal
}

// Send implements [tl.Link].
func (p *Port) Send(h tl.Header, body []byte) bool {
	out := &p.out
	if out.head.slots == out.limit && !out.findRoom(out.head.bulk) {
		return p.refuse()
	}
	if out.burst.count(p.in.tail.slots, out.head.slots) {
		out.prefetchBurst(len(body))
	}
	s := &out.shared.slots[out.head.slots%slotCount]
	switch n := len(body); {
	case n >= 8 && n <= 16: // a number or two, for which copy's call costs more than its work
		*(*[8]byte)(s.body[:]), *(*[8]byte)(s.body[n-8:]) = [8]byte(body), [8]byte(body[n-8:])
	case n <= MaxShort:
		copy(s.body[:], body)
	case !p.putLong(s, body):
		return p.refuse()
	}
	s.header = h
	s.control.Store(uint64(len(body))<<32 | uint64(stamp(out.head.slots)))
	out.head.slots++
	if out.shared.wantsFrame.take() {
		p.doorbell()
	}
	if out.burst.single() {
		out.claimNext(len(body))
	}
	return true
}

// refuse ends a Send that has failed. An armed port may not be polled again until it signals,
// so refuse also asks for a doorbell when there is room.
func (p *Port) refuse() bool {
	if p.armed && (p.out.err != nil || !p.out.arm()) {
		p.receiver.Wake()
	}
	return false
}

// Reserve implements [tl.Reserver].
func (p *Port) Reserve(n int) (room []byte) {
	out := &p.out
	switch {
	case out.head.slots == out.limit && !out.findRoom(out.head.bulk):
	case n <= MaxShort:
		room = out.shared.slots[out.head.slots%slotCount].body[:n:n]
	case p.usesExchangeBuffer(n):
		room = p.exchange.next(n)
	default:
		room, _ = out.bulkRoom(n)
	}
	if room == nil {
		p.refuse()
	}
	return room
}

// usesExchangeBuffer reports whether a body of n bytes is to take an exchange buffer.
func (p *Port) usesExchangeBuffer(n int) bool {
	return n >= minExchanged && n <= MaxBody(int(p.out.ring.bulkSize)) && p.exchange.holdsAny(p.in.tail.slots)
}

// putLong copies a body that does not fit in its slot to an exchange buffer or the bulk area.
func (p *Port) putLong(s *slot, body []byte) bool {
	p.out.streaming = len(body) >= minStreamed && p.out.receivedAtLastLong == p.in.tail.slots
	p.out.receivedAtLastLong = p.in.tail.slots
	if p.usesExchangeBuffer(len(body)) {
		if room := p.exchange.next(len(body)); &room[0] != &body[0] {
			memcopy.Fetch(room, body)
		}
		s.body[0] = p.exchange.pop()
		return true
	}
	if len(body) >= minExchanged {
		s.body[0] = 0
	}
	return p.out.putBulk(body)
}

// putBulk copies body to the bulk area, if there is room.
func (p *producer) putBulk(body []byte) bool {
	room, next := p.bulkRoom(len(body))
	switch {
	case room == nil:
		return false
	case &room[0] == &body[0]: // it was reserved
	case memcopy.Bypasses && len(body) >= minBypassed:
		p.long.copy(room, body)
	case memcopy.Bypasses && p.streaming:
		p.streamed.copy(room, body)
	default:
		copy(room, body)
	}
	p.head.bulk = next
	return true
}

// bulkRoom returns the place in the bulk area for a body of n bytes, or nil, and the count of
// bulk bytes after it.
func (p *producer) bulkRoom(n int) (room []byte, next uint32) {
	r := p.ring
	if limit := MaxBody(int(r.bulkSize)); n > limit {
		p.fail(fmt.Errorf("a body of %d bytes was sent, but the lane's limit is %d", n, limit))
		return nil, 0
	}
	offset, next := r.place(p.head.bulk, uint32(n))
	if next-p.freed > r.bulkSize && !p.findRoom(next) {
		return nil, 0
	}
	if r.bulk == nil {
		r.bulk = make([]byte, r.bulkSize)
	}
	return r.bulk[offset:][:n:n], next
}

// findRoom rereads the consumer's position and reports whether there is room for
// a frame that takes the count of bulk bytes to next.
func (p *producer) findRoom(next uint32) bool {
	if p.err != nil {
		return false
	}
	consumed := unpack(p.shared.consumed.Load())
	if p.head.slots-consumed.slots > slotCount || p.head.bulk-consumed.bulk > p.ring.bulkSize {
		p.fail(fmt.Errorf("%w: the peer claims to have consumed %d frames and %d bytes of the %d and %d sent",
			ErrDamaged, consumed.slots, consumed.bulk, p.head.slots, p.head.bulk))
		return false
	}
	p.limit, p.freed = consumed.slots+slotCount, consumed.bulk
	if p.head.slots != p.limit && next-p.freed <= p.ring.bulkSize {
		return true
	}
	p.refusal = refusal{pending: true, consumed: consumed}
	return false
}

// arm asks for a doorbell if a frame was refused. It returns false if the consumer has made
// room since. It does so only once, because the caller may have dropped the frame and must
// then be able to sleep.
func (p *producer) arm() bool {
	if !p.refusal.pending {
		return true
	}
	p.shared.wantsRoom.raised.Store(1)
	if unpack(p.shared.consumed.Load()) == p.refusal.consumed {
		return true
	}
	p.refusal = refusal{}
	return false
}

// fail makes the ring look full for good, which spares Send a test.
func (p *producer) fail(err error) {
	p.err = err
	p.limit = p.head.slots
}
