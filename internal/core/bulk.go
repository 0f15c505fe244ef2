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

// sendPiece offers the next piece of s, and returns the step that it is. The result is
// zero if the piece was taken, and progressed if the send has failed instead.
func (sess *Session) sendPiece(s *send, left int) (rndv.Step, stepResult) {
	limit := left
	if !s.lacksCredit() {
		limit = min(sess.policy.Piece(s.buf.Len()), sess.rails.maxPiece(left)) &^ (consumeUnit - 1)
	}
	step := s.machine.Next(limit)
	body, obstacle, err := s.source().piece(step.Offset, step.Len)
	switch {
	case err != nil:
		s.bufferFailed(err)
		return step, progressed
	case obstacle != 0:
		return step, obstacle
	}
	step.Len = len(body)
	h := wire.Header(wire.Piece, s.number, uint64(step.Offset), 0)
	if sess.bulk.channel == nil {
		if !sess.emit(h, body) {
			return step, linkFull
		}
		return step, 0
	}
	race.Sync()
	if !sess.bulk.channel.SendBulk(h, body) {
		return step, bulkFull
	}
	sess.bulk.sent++
	return step, 0
}

// delivered notes that the last frame of an announced send has been accepted.
func (s *send) delivered() {
	b := &s.session.bulk
	if s.session.recovery != nil { // its pieces may be lost, and asked for again
		s.session.out.unconfirmed.push(&s.node)
		return
	}
	if b.gone == b.sent {
		s.sent()
		return
	}
	s.withdraw()
	s.lastBulk = b.sent
	b.leaving.push(&s.node)
}

// flushBulk passes on the sends whose pieces have left the process.
func (sess *Session) flushBulk() (o stepResult) {
	b := &sess.bulk
	if gone := b.channel.FlushBulk(); gone != b.gone {
		b.gone, o = gone, progressed
	}
	for s := b.leaving.first(); s != nil && s.lastBulk <= b.gone; s = b.leaving.first() {
		s.sent()
	}
	if b.gone != b.sent {
		o |= bulkFull
	}
	return o
}
