package ring

import (
	"math/bits"

	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/tl"
)

// This file lets a caller look at frames where they lie, and take only those that it
// wants. A frame is valid until the next call of any method. Damage looks like an empty
// ring, and is left for Poll to report. Nothing here may be called once Poll has failed
// or the port is detached.

// Space goes back to the producer only once this many slots, or this share of the bulk
// area, have gathered. A producer that is out of room has far more than that on the way,
// so it is never left waiting for the remainder.
const (
	lazySlots = 32
	lazyShare = 8
)

// Peek implements [tl.Peeker].
func (p *Port) Peek(tries int) (h *tl.Header, body []byte) {
	expected := p.Expected()
	// A processor that runs ahead of the loop reads a long body early, and so takes its lines from
	// the producer. A pause prevents that, and lasts as long as triesPerPause tries.
	const triesPerPause = 16
	pause := expected == nil && p.in.latest.length > 0 && p.in.latest.slots == p.in.tail.slots
	for ; tries > 0; tries-- {
		if expected != nil {
			memcopy.Prefetch(expected)
		}
		h, body = p.PeekShort()
		if h == nil {
			h, body = p.PeekLong()
		}
		if h != nil {
			break
		}
		if pause {
			memcopy.Pause()
			tries -= triesPerPause
		}
	}
	return h, body
}

// Skip implements [tl.Peeker].
func (p *Port) Skip(n int) {
	if n <= MaxShort {
		p.DropShort()
	} else {
		p.DropLong()
	}
	p.GiveBack()
}

// PeekShort returns the next frame if its body lies in its slot, and otherwise nil.
func (p *Port) PeekShort() (h *tl.Header, body []byte) {
	n := p.in.tail.slots
	s := &p.in.shared.slots[n%slotCount]
	// This is the length if the stamp is right, and far too much otherwise.
	if size := bits.RotateLeft64(s.control.Load()^uint64(stamp(n)), 32); size <= MaxShort {
		return &s.header, s.body[:size]
	}
	return nil, nil
}

// PeekLong returns the next frame if its body lies anywhere else, and otherwise nil.
func (p *Port) PeekLong() (h *tl.Header, body []byte) {
	in := &p.in
	s := &in.shared.slots[in.tail.slots%slotCount]
	control := s.control.Load()
	n := uint32(control >> 32)
	if uint32(control) != stamp(in.tail.slots) || n <= MaxShort {
		return nil, nil
	}
	body, in.peeked = p.locate(s, n)
	if body == nil {
		return nil, nil
	}
	in.latest = peekedFrame{length: n, slots: in.tail.slots + 1}
	return &s.header, body
}

// maxExpected is the longest body worth prefetching. Each prefetch takes the lines away from a
// producer that is writing them, and for longer bodies that costs more than it saves.
const maxExpected = 256

// Expected returns where the next body will lie if it is as long as the last. A caller that
// keeps prefetching those bytes has them in its cache when the frame arrives. The producer may
// be writing them, so they must not be read. The result is nil unless the last frame came by
// PeekLong and had at most maxExpected bytes.
func (p *Port) Expected() []byte {
	in := &p.in
	if in.latest.slots != in.tail.slots || in.latest.length-1 >= maxExpected {
		return nil
	}
	offset, _ := in.ring.place(in.tail.bulk, in.latest.length)
	return in.ring.bulk[offset : offset+in.latest.length]
}

// DropShort consumes the frame that PeekShort has just returned. GiveBack must follow the
// last of a run.
func (p *Port) DropShort() { p.in.tail.slots++ }

// DropLong is DropShort for PeekLong.
func (p *Port) DropLong() {
	in := &p.in
	in.tail = position{slots: in.tail.slots + 1, bulk: in.peeked}
	if in.tail.bulk-in.published.bulk >= in.ring.bulkSize/lazyShare {
		p.publish()
	}
}

// GiveBack returns the slots of dropped frames to the producer, if enough have gathered.
func (p *Port) GiveBack() {
	if p.in.tail.slots-p.in.published.slots >= lazySlots {
		p.publish()
	}
}
