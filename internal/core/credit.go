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
// to a window that starts small and doubles whenever the sender runs out.
//
// A sender without credit asks and waits, so that a burst does not turn small
// sends into synchronous ones. Only when the receiver answers that its budget is
// spent does the sender announce its messages instead, which needs no credit.
const (
	firstWindow = 256 << 10
	maxWindow   = 8 << 20
	// Where a Credit frame costs a system call, top-ups also double the window, up to
	// this. At firstWindow they would take a tenth of the time of a stream of short messages.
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
	given   int // granted to the peer and not yet used, including unsent
	window  int
	unsent  int  // given, with no frame sent yet to say so
	due     bool // a Credit frame is to be sent, for this reason
	reason  wire.CreditReason
	refused bool // the session is in budget.refused
}

func (sess *Session) askCredit(need int) stepResult {
	if sess.credit.asked {
		return 0
	}
	if !sess.emit(wire.Header(wire.Ask, 0, uint64(need), 0), nil) {
		return linkFull
	}
	sess.credit.asked = true
	return progressed
}

func (sess *Session) onCredit(amount int, reason wire.CreditReason) error {
	switch {
	case amount < 0 || amount > math.MaxInt32-sess.credit.have:
		return errors.New("the total is too great")
	case reason > wire.Exhausted:
		return fmt.Errorf("its reason, %d, is unknown", reason)
	case reason != wire.TopUp && !sess.credit.asked:
		return errors.New("it answers no request")
	}
	sess.credit.have += amount
	sess.credit.asked = sess.credit.asked && reason == wire.TopUp
	sess.credit.exhausted = reason == wire.Exhausted
	if !sess.out.queued.empty() || !sess.activeOut.queued.empty() {
		sess.schedule()
	}
	if !sess.gotCredit {
		sess.gotCredit = true
		sess.schedule()
		close(sess.ready)
	}
	return nil
}

func (sess *Session) onAsk(need int) error {
	if need < 0 || need > wire.Cost(tl.MaxCopy) {
		return errors.New("no message needs that much")
	}
	if sess.closing.gotBye {
		return errAfterBye
	}
	sess.answerAsk(need)
	return nil
}

// answerAsk widens the window and fills it as far as the budget allows.
func (sess *Session) answerAsk(need int) {
	b, cr := &sess.worker.budget, &sess.credit
	if need == 0 {
		cr.window = min(firstWindow, b.free/firstShare)
	} else {
		cr.window = max(min(max(2*cr.window, 4*need, firstWindow), maxWindow, sess.share()), need)
	}
	reason := wire.Answered
	if cr.given+b.free >= need {
		sess.give(min(max(cr.window-cr.given, 0), b.free))
	} else {
		reason = wire.Exhausted
		if !cr.refused {
			b.refuse(sess)
		}
	}
	cr.due, cr.reason = true, reason
	sess.schedule()
}

// share returns the widest window that is fair to the other peers.
func (sess *Session) share() int {
	return (sess.credit.given + sess.worker.budget.free) / max(minShare, 2*len(sess.worker.sessions))
}

// tookEager accounts for an eager message that has arrived.
func (sess *Session) tookEager(size, cost int) {
	sess.credit.given -= cost
	sess.traffic.received(size)
}

// considerTopUp gives the peer more credit once it has used half of its window.
func (sess *Session) considerTopUp() {
	if sess.credit.given < sess.credit.window/2 {
		sess.topUp()
	}
}

// topUp refills the window, unless the budget has too little to be worth a frame.
func (sess *Session) topUp() {
	cr := &sess.credit
	if sess.primary != nil && sess.primary.Flusher != nil {
		cr.window = max(cr.window, min(2*cr.window, quietWindow, sess.share()))
	}
	if amount := min(cr.window-cr.given, sess.worker.budget.free); amount > cr.window/4 {
		sess.offer(amount)
	}
}

// offer gives credit unasked. Any amount, even none, tells a sender that had
// been turned down that it may ask again.
func (sess *Session) offer(amount int) {
	if sess.closing.gotBye || sess.ended != nil {
		return
	}
	cr := &sess.credit
	sess.give(amount)
	switch {
	case !cr.due:
		cr.due, cr.reason = true, wire.TopUp
	case cr.reason == wire.Exhausted:
		cr.reason = wire.Answered
	}
	sess.schedule()
}

func (sess *Session) give(amount int) {
	sess.worker.budget.free -= amount
	sess.credit.given += amount
	sess.credit.unsent += amount
}

func (sess *Session) sendCredit() stepResult {
	cr := &sess.credit
	if !cr.due {
		return 0
	}
	if !sess.emit(wire.Header(wire.Credit, 0, uint64(cr.unsent), uint64(cr.reason)), nil) {
		return linkFull
	}
	cr.due, cr.unsent = false, 0
	return progressed
}

// reclaimCredit returns the peer's unused credit to the budget, once it will send no more messages.
func (sess *Session) reclaimCredit() {
	given := sess.credit.given
	sess.credit.given, sess.credit.window = 0, 0
	sess.worker.budget.refund(given)
}
