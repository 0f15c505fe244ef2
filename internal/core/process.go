package core

import (
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

const (
	// bytesPerCall is how much one call of process moves in each direction before
	// it lets the link deliver, and other sessions have their turn.
	bytesPerCall = tl.MaxCopy
	// A long transfer lets the others on its session go first each time it
	// has moved 1<<turnBits bytes.
	turnBits = 22
)

// A stepResult is a set of flags that say how one step of process ended.
type stepResult uint8

const (
	progressed     stepResult = 1 << iota // it got something done
	linkFull                              // the primary link had no room
	bulkFull                              // the bulk channel had none, or still holds pieces
	moreToDo                              // it stopped to let others have a turn
	bufferNotReady                        // it waits for a buffer, which will schedule the session
)

// process sends what is waiting, most urgent first, and reports whether it got
// anything done. It may end the session.
func (sess *Session) process() bool {
	if sess.primary == nil {
		if sess.closing.begun && sess.out.pending == 0 {
			sess.stopDialing()
		}
		return false
	}
	if sess.draining() {
		sess.work = false
		return false
	}
	o := sess.flush()
	if sess.recovery != nil {
		if o&linkFull == 0 {
			o |= sess.sendOwed()
		}
		if sess.resuming() || !sess.gotCredit {
			return sess.processHeldBack(o)
		}
	}
	if o&linkFull == 0 {
		o |= sess.sendControl()
	}
	if o&linkFull == 0 && !sess.in.granting.empty() {
		o |= sess.sendGrants()
	}
	if o&linkFull == 0 && !sess.out.queued.empty() {
		o |= sess.sendQueued()
	}
	if o&linkFull == 0 && !sess.activeOut.queued.empty() {
		o |= sess.sendActive()
	}
	if o&linkFull == 0 && !sess.serving.answers.empty() {
		o |= sess.sendAnswers()
	}
	if o&linkFull == 0 && !sess.accessing.queued.empty() {
		o |= sess.sendAccesses()
	}
	if (o&linkFull == 0 || sess.bulk.channel != nil) && sess.nextSend() != nil {
		o |= sess.advanceSends()
	}
	if sess.nextReceive() != nil { // reads need no room
		o |= sess.advanceReceives()
	}
	if sess.bulk.gone != sess.bulk.sent {
		o |= sess.flushBulk()
	}
	flushed := sess.flush()
	if flushed == progressed && o&linkFull != 0 {
		o |= moreToDo // the link has made room since it refused, so it will give no signal
	}
	o |= flushed
	if o&linkFull == 0 && len(sess.control) > 0 { // a step has added some
		o |= moreToDo
	} else if o&linkFull == 0 && sess.closing.begun {
		o |= sess.advanceClose()
		if sess.primary == nil {
			return true
		}
	}
	sess.work, sess.blocked = o&(linkFull|bulkFull|moreToDo) != 0, o&moreToDo == 0
	return o&progressed != 0
}

// processHeldBack ends process for a session that may send nothing but its first credit, or what a
// lost link has left it owing. o is the result so far.
func (sess *Session) processHeldBack(o stepResult) bool {
	if o&linkFull == 0 && !sess.resuming() {
		o |= sess.sendCredit()
	}
	flushed := sess.flush()
	if flushed == progressed && o&linkFull != 0 {
		o |= moreToDo
	}
	o |= flushed
	sess.work, sess.blocked = o&(linkFull|moreToDo) != 0, o&moreToDo == 0
	return o&progressed != 0
}

// processNow calls process on behalf of a caller that has just given it work.
func (sess *Session) processNow() {
	sess.schedule()
	sess.process()
}

// flush completes the sends that have left the process.
func (sess *Session) flush() stepResult {
	if !sess.held {
		return 0
	}
	if f := sess.primary.Flusher; f != nil && !f.Flush() {
		return linkFull
	}
	sess.held = false
	if sess.work && sess.blocked { // what waited for room can go on, and the link will give no signal
		sess.schedule()
	}
	if sess.resuming() { // their frames have yet to be sent again
		return progressed
	}
	for !sess.out.unflushed.empty() {
		sess.out.unflushed.first().finish(nil)
	}
	for !sess.accessing.unflushed.empty() {
		sess.accessing.unflushed.first().finish(0, nil)
	}
	return progressed
}

func (sess *Session) sendControl() (o stepResult) {
	for i, f := range sess.control {
		if !sess.emit(f.header, f.body) {
			sess.control = sess.control[i:]
			return o | linkFull
		}
		o = progressed
	}
	sess.control = sess.control[:0]
	o |= sess.sendCredit()
	if o&linkFull == 0 && sess.activeIn.owesDequeued() {
		o |= sess.sendDequeued()
	}
	return o
}

// endsTurn reports whether a step uses up its transfer's turn.
func endsTurn(step rndv.Step) bool {
	return step.Offset>>turnBits != (step.Offset+step.Len)>>turnBits
}
