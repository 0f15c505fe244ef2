package lanetest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// bulkMark is the first word of a bulk frame. Its number and size are the others.
const bulkMark = 0xb01cb01cb01cb01c

// A bulkReceiver is the part of a receiver that takes bulk frames, in any order.
type bulkReceiver struct {
	arrived map[uint64]bool   // delivered, placed or withdrawn
	places  map[uint64][]byte // of those that are being placed
	expired map[uint64]bool   // the Poll in which the place was given out has returned
}

func newBulkReceiver() bulkReceiver {
	return bulkReceiver{map[uint64]bool{}, map[uint64][]byte{}, map[uint64]bool{}}
}

func (r *receiver) expectBulk(method string, h tl.Header, size int) {
	switch {
	case !r.polling:
		r.recordViolation(fmt.Errorf("%s was called outside Poll", method))
	case h.W2 != uint64(size) || size > tl.MaxBody:
		r.recordViolation(fmt.Errorf("%s got %d bytes for a bulk frame of %d", method, size, h.W2))
	case r.bulk.arrived[h.W1]:
		r.recordViolation(fmt.Errorf("%s was called for bulk frame %d, which had ended", method, h.W1))
	}
}

func (r *receiver) deliverBulk(h tl.Header, b []byte) {
	r.expectBulk("Deliver", h, len(b))
	if r.bulk.places[h.W1] != nil {
		r.recordViolation(errors.New("Deliver was called for a bulk frame that had been given a place"))
	}
	r.finishBulk(h, b)
}

func (r *receiver) placeBulk(h tl.Header, n int) []byte {
	r.expectBulk("Place", h, n)
	switch {
	case r.violation != nil, r.policy == refusePlace:
		return nil
	case r.bulk.places[h.W1] == nil:
		r.bulk.places[h.W1] = make([]byte, n)
	case r.bulk.expired[h.W1] && r.policy == withdrawPlace:
		delete(r.bulk.places, h.W1)
		r.bulk.arrived[h.W1] = true
	}
	delete(r.bulk.expired, h.W1)
	return r.bulk.places[h.W1]
}

func (r *receiver) placedBulk(h tl.Header, n int) {
	r.expectBulk("Placed", h, n)
	if r.bulk.places[h.W1] == nil {
		r.recordViolation(errors.New("Placed was called for a bulk frame that had no place"))
	}
	r.finishBulk(h, r.bulk.places[h.W1])
	delete(r.bulk.places, h.W1)
}

func (r *receiver) finishBulk(h tl.Header, b []byte) {
	if r.violation == nil && !bytes.Equal(b, body(int(h.W1%bodyStarts), len(b))) {
		r.recordViolation(fmt.Errorf("the body of bulk frame %d is not what SendBulk was given", h.W1))
	}
	r.bulk.arrived[h.W1] = true
}

// expire moves the unfinished bodies elsewhere, as receiver.poll does.
func (r *bulkReceiver) expire() {
	for number, place := range r.places {
		if !r.expired[number] {
			r.places[number], r.expired[number] = bytes.Clone(place), true
		}
	}
}

// offerBulk calls SendBulk once with the next bulk frame, and wipes the body afterwards.
func (e *end) offerBulk(size int) bool {
	b := e.scratch[:size]
	copy(b, body(int(e.bulkSent%bodyStarts), size))
	accepted := e.link.(tl.Bulk).SendBulk(tl.Header{W0: bulkMark, W1: e.bulkSent, W2: uint64(size)}, b)
	clear(b)
	if accepted {
		e.bulkSent++
	}
	return accepted
}

// flushBulk calls FlushBulk if any frame is held, and reports whether it got further.
func (e *end) flushBulk() bool {
	before := e.bulkFlushed
	if before == e.bulkSent {
		return false
	}
	e.bulkFlushed = e.link.(tl.Bulk).FlushBulk()
	if e.bulkFlushed < before || e.bulkFlushed > e.bulkSent {
		e.f.fatalf("FlushBulk returned %d after %d, with %d frames accepted", e.bulkFlushed, before, e.bulkSent)
	}
	return e.bulkFlushed > before
}

// sendBulk sends a bulk frame of each size, and returns when all have left the process.
func (e *end) sendBulk(sizes ...int) {
	for _, size := range sizes {
		for !e.offerBulk(size) {
			e.advance("room after a refused SendBulk")
		}
	}
	for e.bulkFlushed < e.bulkSent {
		e.advance("room after an unfinished FlushBulk")
	}
}

// receiveBulk returns when n bulk frames have arrived since the link began.
func (e *end) receiveBulk(n int) {
	for len(e.bulk.arrived) < n {
		e.advance("a bulk frame")
	}
}
