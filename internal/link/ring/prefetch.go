package ring

import (
	"unsafe"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
)

// This file fetches cache lines before they are needed. A frame cannot be published until its
// lines have come from the consumer's cache, nor read until they have come back. Fetched one at
// a time, they would take most of a short message's time.

const (
	// In a burst, the producer fetches lines for up to burstAhead frames, after every burstAhead/2.
	burstAhead = 16
	// In a burst, the consumer fetches lines for readAhead frames. Those further on may not be written yet.
	readAhead = 4
	// maxPrefetched is the most bytes of the bulk area that either side fetches at once.
	maxPrefetched = 4 << 10
)

// A burst is a run of frames that are sent with none received between. The next is expected to
// be as long as the last.
type burst struct {
	receivedAtStart uint32 // the count of frames received when it began
	start           uint32 // the count of frames sent, then
	expected        uint32 // the length of the burst before, or of this one so far
}

// count notes a frame that is about to be sent, given the counts of frames received and sent. It
// reports whether to prefetch for the frames that are expected to follow.
func (b *burst) count(received, sent uint32) bool {
	if received != b.receivedAtStart {
		b.receivedAtStart, b.start, b.expected = received, sent, sent-b.start
	}
	n := sent - b.start
	b.expected = max(b.expected, n+1)
	return n%(burstAhead/2) == 0 && b.expected > 1
}

func (b *burst) single() bool { return b.expected == 1 }

// prefetchBurst fetches the lines for the next frames, if their bodies have n bytes.
func (p *producer) prefetchBurst(n int) {
	frames := uint32(burstAhead)
	if p.burst.expected < burstAhead/2 {
		frames = p.burst.expected
	}
	frames = min(frames, p.limit-p.head.slots)
	memcopy.PrefetchToWrite(p.shared.slotBytes(p.head.slots, frames))
	if n > MaxShort && n < minStreamed && p.ring.bulk != nil {
		free := p.freed + p.ring.bulkSize - p.head.bulk
		memcopy.PrefetchToWrite(p.ring.bulkBytes(p.head.bulk, min(frames*wholeLines(uint32(n)), free)))
	}
}

// claimNext takes the lines for one more frame with a body of n bytes, while an answer is awaited.
// It stores to them, which measures faster than a prefetch.
func (p *producer) claimNext(n int) {
	if p.head.slots != p.limit {
		p.shared.slots[p.head.slots%slotCount].body[0] = 0
	}
	if n <= MaxShort || n > maxPrefetched {
		return
	}
	if offset, next := p.ring.place(p.head.bulk, uint32(n)); next-p.freed <= p.ring.bulkSize {
		for i := offset; i < offset+uint32(n); i += cacheLine {
			p.ring.bulk[i] = 0
		}
	}
}

// prefetch fetches the lines for the next frames, if the last poll found several. It is called
// when a frame has come, so the bulk area exists if that has a long body.
func (c *consumer) prefetch(bodyLen uint32) {
	frames := min(c.lastBatch, readAhead)
	memcopy.Prefetch(c.shared.slotBytes(c.tail.slots, frames))
	if bodyLen > MaxShort && bodyLen < minStreamed && c.ring.bulk != nil {
		memcopy.Prefetch(c.ring.bulkBytes(c.tail.bulk, frames*wholeLines(bodyLen)))
	}
}

// slotBytes returns the memory of n slots from that of a frame on, as far as the last slot.
func (s *shared) slotBytes(frame, n uint32) []byte {
	slots := s.slots[frame%slotCount:]
	// A slot is one cache line and holds no pointers.
	return unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), min(int(n), len(slots))*cacheLine)
}

// bulkBytes returns up to n bytes of the bulk area, once used bytes have passed.
func (r *Ring) bulkBytes(used, n uint32) []byte {
	rest := r.bulk[used&(r.bulkSize-1):]
	return rest[:min(int(n), len(rest), maxPrefetched)]
}

func wholeLines(n uint32) uint32 { return (n + cacheLine - 1) &^ (cacheLine - 1) }
