package lanetest

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// A placePolicy is how a receiver answers Place.
type placePolicy int

const (
	takePlace     placePolicy = iota
	refusePlace               // nil from the first call
	withdrawPlace             // nil once a frame outlasts a Poll
)

// A receiver is a tl.Receiver that checks a link's calls against the rules. It records the
// first violation instead of failing, because the link may hold a lock during the call.
type receiver struct {
	waker      *waker
	policy     placePolicy
	oneAtATime bool   // Deliver reports false
	onDeliver  func() // if set, Deliver calls it

	received    int // frames delivered, placed or withdrawn
	transferred int // transfers that have ended
	bulk        bulkReceiver
	violation   error

	polling    bool
	toldToStop bool   // Deliver has reported false in this Poll
	place      []byte // of the frame that is being placed, or nil
	expired    bool   // the Poll in which place was given out has returned
	spare      []byte
}

func (r *receiver) Wake() { r.waker.wake() }

func (r *receiver) Deliver(h tl.Header, b []byte) bool {
	if r.toldToStop {
		r.recordViolation(errors.New("Deliver was called again after it reported false"))
	}
	r.toldToStop = r.oneAtATime
	if h.W0 == bulkMark {
		r.deliverBulk(h, b)
		return !r.toldToStop
	}
	r.expect("Deliver", h, len(b))
	if r.place != nil {
		r.recordViolation(errors.New("Deliver was called for a frame that had been given a place"))
	}
	if r.onDeliver != nil {
		r.onDeliver()
	}
	r.finish(b)
	return !r.toldToStop
}

func (r *receiver) Place(h tl.Header, n int) []byte {
	if h.W0 == bulkMark {
		return r.placeBulk(h, n)
	}
	r.expect("Place", h, n)
	switch {
	case r.violation != nil, r.policy == refusePlace:
		return nil
	case r.place == nil:
		r.place = r.takeSpare(n)
	case r.expired && r.policy == withdrawPlace:
		r.place = nil
		r.received++
	}
	r.expired = false
	return r.place
}

func (r *receiver) Placed(h tl.Header, n int) {
	if h.W0 == bulkMark {
		r.placedBulk(h, n)
		return
	}
	r.expect("Placed", h, n)
	if r.place == nil {
		r.recordViolation(errors.New("Placed was called for a frame that had no place"))
	}
	r.finish(r.place)
	r.place, r.spare = nil, r.place
}

// poll calls Poll. Afterwards it moves an unfinished body elsewhere, so that a
// link that goes on using the old place leaves a hole in it.
func (r *receiver) poll(link tl.Link) (progressed bool, err error) {
	before := r.events()
	r.polling, r.toldToStop = true, false
	progressed, err = link.Poll()
	r.polling = false
	if r.events() > before && !progressed && err == nil {
		r.recordViolation(errors.New("a frame was handed over or a transfer ended, but Poll reported no progress"))
	}
	if r.place != nil && !r.expired {
		moved := r.takeSpare(len(r.place))
		copy(moved, r.place)
		r.place, r.expired = moved, true
	}
	r.bulk.expire()
	return progressed, err
}

func (r *receiver) events() int { return r.received + len(r.bulk.arrived) + r.transferred }

// takeSpare returns n zero bytes, reusing those of the last frame placed.
func (r *receiver) takeSpare(n int) []byte {
	b := r.spare
	r.spare = nil
	if cap(b) < n {
		return make([]byte, n)
	}
	clear(b[:n])
	return b[:n]
}

func (r *receiver) expect(method string, h tl.Header, size int) {
	if !r.polling {
		r.recordViolation(fmt.Errorf("%s was called outside Poll", method))
	}
	if size < 0 || size > tl.MaxBody || h != header(r.received, size) {
		r.recordViolation(fmt.Errorf("%s got header %x and %d bytes, which is not the next frame that was sent", method, h, size))
	}
}

func (r *receiver) finish(b []byte) {
	if r.violation == nil && !bytes.Equal(b, body(r.received, len(b))) {
		r.recordViolation(fmt.Errorf("the body of %d bytes is not what Send was given", len(b)))
	}
	r.received++
}

func (r *receiver) recordViolation(violation error) {
	if r.violation == nil {
		r.violation = fmt.Errorf("at frame %d: %w", r.received, violation)
	}
}
