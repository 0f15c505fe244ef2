package core

import (
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

const (
	// pumpBytes is how much one run of the pump moves in each direction before
	// it lets the link deliver, and other connections have their turn.
	pumpBytes = tl.MaxCopy
	// A long transfer lets the others on its connection go first each time it
	// has moved 1<<turnBits bytes.
	turnBits = 22
)

// An outcome is how one stage of the pump ended.
type outcome uint8

const (
	moved          outcome = 1 << iota // it got something done
	refused                            // the link had no room
	jammed                             // the bulk path had none, or still holds pieces
	paused                             // it stopped with more to do
	bufferNotReady                     // it waits for a buffer, which will schedule the session
)

// pump sends what is waiting, most urgent first, and reports whether it got
// anything done. It may end the connection.
func (c *Session) pump() bool {
	if c.primary == nil {
		if c.closing.begun && c.out.pending == 0 {
			c.stopWant()
		}
		return false
	}
	if c.draining() {
		c.work = false
		return false
	}
	o := c.flush()
	if o&refused == 0 {
		o |= c.pumpControl()
	}
	if o&refused == 0 && !c.in.granting.empty() {
		o |= c.pumpGrants()
	}
	if o&refused == 0 && !c.out.queued.empty() {
		o |= c.pumpQueue()
	}
	if (o&refused == 0 || c.bulk.channel != nil) && c.nextSend() != nil {
		o |= c.pumpPushes()
	}
	if c.nextReceive() != nil { // reads need no room
		o |= c.pumpPulls()
	}
	if c.bulk.gone != c.bulk.sent {
		o |= c.flushBulk()
	}
	flushed := c.flush()
	if flushed == moved && o&refused != 0 {
		o |= paused // the link has made room since it refused, so it owes no signal
	}
	o |= flushed
	if o&refused == 0 && len(c.control) > 0 { // a stage has added some
		o |= paused
	} else if o&refused == 0 && c.closing.begun {
		o |= c.pumpClose()
		if c.primary == nil {
			return true
		}
	}
	c.work, c.blocked = o&(refused|jammed|paused) != 0, o&paused == 0
	return o&moved != 0
}

// pumpNow runs the pump on behalf of a caller that has just given it work.
func (c *Session) pumpNow() {
	c.schedule()
	c.pump()
}

// flush completes the sends that have left the process.
func (c *Session) flush() outcome {
	if !c.held {
		return 0
	}
	if !c.primary.Flusher.Flush() {
		return refused
	}
	c.held = false
	if c.work && c.blocked { // what waited for room can go on, and the link owes no signal
		c.schedule()
	}
	for !c.out.unflushed.empty() {
		c.out.unflushed.first().finish(nil)
	}
	return moved
}

func (c *Session) pumpControl() (o outcome) {
	for i, f := range c.control {
		if !c.emit(f.header, f.body) {
			c.control = c.control[i:]
			return o | refused
		}
		o = moved
	}
	c.control = c.control[:0]
	return o | c.pumpCredit()
}

// endsTurn reports whether a step uses up its transfer's turn.
func endsTurn(step rndv.Step) bool {
	return step.Offset>>turnBits != (step.Offset+step.Len)>>turnBits
}
