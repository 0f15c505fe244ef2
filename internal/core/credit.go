package core

import (
	"errors"
	"fmt"
	"math"

	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// Credit is the right to send eager messages, counted in the bytes that the
// receiver would need to hold them. The receiver gives it out of its budget, up
// to a window that starts small and doubles whenever the sender runs dry.
//
// A sender without credit asks and waits, so that a burst does not turn small
// sends into synchronous ones. Only when the receiver answers that its budget is
// spent does the sender announce its messages instead, which needs no credit.
const (
	firstWindow = 256 << 10
	maxWindow   = 8 << 20
	// Where a Credit frame costs a system call, top-ups also double the window, up to
	// this. With the first, they would take a tenth of a stream of short messages.
	quietWindow = 2 << 20
	// A new peer gets at most this part of the free budget, so that any number
	// of idle ones leave most of it to those that ask.
	firstShare = 256
	// Credit is never recalled, and a peer may fall idle with its window full. So
	// a window is at most this part of the free budget, and less among many peers.
	minShare = 8
)

type credit struct {
	// As a sender.
	have      int
	asked     bool // an answer is due
	exhausted bool // the peer has no more for now

	// As a receiver.
	given   int // and not yet used, including unsent
	window  int
	unsent  int  // given, with no frame sent yet to say so
	due     bool // a Credit frame is to be sent, for this reason
	reason  wire.CreditReason
	starved bool // it is in the budget's list
}

func (c *Session) askCredit(need int) outcome {
	if c.credit.asked {
		return 0
	}
	if !c.emit(wire.Header(wire.Ask, 0, uint64(need), 0), nil) {
		return refused
	}
	c.credit.asked = true
	return moved
}

func (c *Session) onCredit(amount int, reason wire.CreditReason) error {
	switch {
	case amount < 0 || amount > math.MaxInt32-c.credit.have:
		return errors.New("the total is too great")
	case reason > wire.Exhausted:
		return fmt.Errorf("its reason, %d, is unknown", reason)
	case reason != wire.TopUp && !c.credit.asked:
		return errors.New("it answers no request")
	}
	c.credit.have += amount
	c.credit.asked = c.credit.asked && reason == wire.TopUp
	c.credit.exhausted = reason == wire.Exhausted
	if !c.out.queued.empty() {
		c.schedule()
	}
	if !c.greeted {
		c.greeted = true
		close(c.ready)
	}
	return nil
}

func (c *Session) onAsk(need int) error {
	if need < 0 || need > wire.Cost(tl.MaxCopy) {
		return errors.New("no message needs that much")
	}
	if c.closing.gotBye {
		return errors.New("it follows the peer's goodbye")
	}
	c.answerAsk(need)
	return nil
}

// answerAsk widens the window and fills it as far as the budget allows.
func (c *Session) answerAsk(need int) {
	b, cr := &c.worker.budget, &c.credit
	if need == 0 {
		cr.window = min(firstWindow, b.free/firstShare)
	} else {
		cr.window = max(min(max(2*cr.window, 4*need, firstWindow), maxWindow, c.share()), need)
	}
	reason := wire.Answered
	if cr.given+b.free >= need {
		c.give(min(max(cr.window-cr.given, 0), b.free))
	} else if reason = wire.Exhausted; !cr.starved {
		b.starve(c)
	}
	cr.due, cr.reason = true, reason
	c.schedule()
}

// share returns the widest window that is fair to the other peers.
func (c *Session) share() int {
	return (c.credit.given + c.worker.budget.free) / max(minShare, 2*len(c.worker.sessions))
}

// tookEager accounts for an eager message that has arrived, and returns its cost.
func (c *Session) tookEager(size int) int {
	cost := wire.Cost(size)
	c.credit.given -= cost
	c.traffic.received(size)
	return cost
}

// considerTopUp gives the peer more credit once it has used half of its window.
func (c *Session) considerTopUp() {
	if c.credit.given < c.credit.window/2 {
		c.topUp()
	}
}

// topUp refills the window, unless the budget has only crumbs.
func (c *Session) topUp() {
	cr := &c.credit
	if c.primary != nil && c.primary.Flusher != nil {
		cr.window = max(cr.window, min(2*cr.window, quietWindow, c.share()))
	}
	if amount := min(cr.window-cr.given, c.worker.budget.free); amount > cr.window/4 {
		c.offer(amount)
	}
}

// offer gives credit unasked. Any amount, even none, tells a sender that had
// been turned down that it may ask again.
func (c *Session) offer(amount int) {
	if c.closing.gotBye || c.ended != nil {
		return
	}
	cr := &c.credit
	c.give(amount)
	switch {
	case !cr.due:
		cr.due, cr.reason = true, wire.TopUp
	case cr.reason == wire.Exhausted:
		cr.reason = wire.Answered
	}
	c.schedule()
}

func (c *Session) give(amount int) {
	c.worker.budget.free -= amount
	c.credit.given += amount
	c.credit.unsent += amount
}

func (c *Session) pumpCredit() outcome {
	cr := &c.credit
	if !cr.due {
		return 0
	}
	if !c.emit(wire.Header(wire.Credit, 0, uint64(cr.unsent), uint64(cr.reason)), nil) {
		return refused
	}
	cr.due, cr.unsent = false, 0
	return moved
}

// takeBackCredit is for a peer that will send no more messages.
func (c *Session) takeBackCredit() {
	given := c.credit.given
	c.credit.given, c.credit.window = 0, 0
	c.worker.budget.refund(given)
}
