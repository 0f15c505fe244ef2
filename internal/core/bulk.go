package core

import (
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// bulk is the channel that pieces take when they do not go among the other frames.
type bulk struct {
	channel    tl.Bulk    // the link's own, or the rails; nil if there is none
	sent, gone uint64     // pieces that it has accepted, and that have left the process
	leaving    list[send] // wholly accepted, in the order of their lastBulk
}

// sendPiece offers the next piece of s, and returns the step that it is. The outcome is
// zero if the piece was taken, and moved if the send has failed instead.
func (c *Session) sendPiece(s *send, left int) (rndv.Step, outcome) {
	step := s.machine.Next(min(c.policy.Piece(s.buf.Len()), c.rails.maxPiece(left)) &^ (sinkUnit - 1))
	body, ready, err := s.source().piece(step.Offset, step.Len)
	switch {
	case err != nil:
		s.bufferFailed(err)
		return step, moved
	case !ready:
		return step, bufferNotReady
	}
	step.Len = len(body)
	h := wire.Header(wire.Piece, s.number, uint64(step.Offset), 0)
	if c.bulk.channel == nil {
		if !c.emit(h, body) {
			return step, refused
		}
		return step, 0
	}
	race.Sync()
	if !c.bulk.channel.SendBulk(h, body) {
		return step, jammed
	}
	c.bulk.sent++
	return step, 0
}

// delivered notes that the last frame of an announced send has been accepted.
func (s *send) delivered() {
	b := &s.session.bulk
	if b.gone == b.sent {
		s.sent()
		return
	}
	s.withdraw()
	s.lastBulk = b.sent
	b.leaving.push(&s.node)
}

// flushBulk passes on the sends whose pieces have left the process.
func (c *Session) flushBulk() (o outcome) {
	b := &c.bulk
	if gone := b.channel.FlushBulk(); gone != b.gone {
		b.gone, o = gone, moved
	}
	for s := b.leaving.first(); s != nil && s.lastBulk <= b.gone; s = b.leaving.first() {
		s.sent()
	}
	if b.gone != b.sent {
		o |= jammed
	}
	return o
}
