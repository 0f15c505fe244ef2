package rndv

import (
	"errors"
	"fmt"
)

// A Sender is the sending end of one transfer, from its announcement on.
type Sender struct {
	size  int
	grant Grant

	next       int // [grant.From,next) has been delivered
	written    int // how many of those bytes, from the start, were written
	resendFrom int // once released, [resendFrom,grant.From) is still to be sent, because its read failed
	inFlight   int // the length of a write that has started and not ended

	readable bool // a read key went with the announcement
	granted  bool
	writing  bool // there is a write key, and no write has failed
	released bool
	ended    bool // by Finish or Stop
}

// NewSender returns the sender of a message of size bytes. If readable, its
// announcement carries a read key.
func NewSender(size int, readable bool) Sender { return Sender{size: size, readable: readable} }

// Regrant takes the receiver's request for the bytes [from,to) as pieces. It comes in place of a
// grant after a link was lost, or once the range that was last asked for has been delivered.
func (s *Sender) Regrant(from, to int) error {
	switch {
	case s.granted && s.Next(1).Action != Done:
		return errors.New("rndv: a regrant while bytes that were granted are still to be delivered")
	case from < 0 || from >= to || to > s.size:
		return fmt.Errorf("rndv: a regrant of [%d,%d) is not a range within a message of %d bytes", from, to, s.size)
	}
	*s = Sender{size: s.size, grant: Grant{To: to}, granted: true, next: from}
	return nil
}

// Matched reports whether the grant has come.
func (s *Sender) Matched() bool { return s.granted }

// OnGrant takes the receiver's Grant.
func (s *Sender) OnGrant(g Grant) error {
	switch {
	case s.granted:
		return errors.New("rndv: a second grant for one message")
	case g.From < 0 || g.From > g.To || g.To > s.size:
		return fmt.Errorf("rndv: a grant of [%d,%d) is not a range within a message of %d bytes", g.From, g.To, s.size)
	case g.From > 0 && !s.readable:
		return fmt.Errorf("rndv: a grant reads %d bytes of a buffer that was not offered for reading", g.From)
	case g.Writable && g.From == g.To:
		return errors.New("rndv: a grant has a write key and nothing to write")
	}
	s.grant, s.granted = g, true
	s.next, s.resendFrom, s.writing = g.From, g.From, g.Writable
	return nil
}

// OnRelease takes the receiver's Release, which says that it read [0,got).
func (s *Sender) OnRelease(got int) error {
	switch {
	case !s.granted:
		return errors.New("rndv: a release before the grant")
	case s.grant.From == 0:
		return errors.New("rndv: a release from a receiver that had nothing to read")
	case s.released:
		return errors.New("rndv: a second release for one message")
	case got < 0 || got > s.grant.From:
		return fmt.Errorf("rndv: a release of %d bytes from a receiver that had %d to read", got, s.grant.From)
	}
	s.resendFrom, s.released = got, true
	return nil
}

// OnStop takes the receiver's Stop, which ends the transfer. It reports whether
// the receiver is waiting for a Cancel in answer, which must not go while Busy.
func (s *Sender) OnStop() (answer bool) {
	answer = s.grant.Writable && !s.ended
	s.ended = true
	return answer
}

// Next returns what to do now, and changes nothing. A piece or write is at most
// limit bytes long; limit must be positive.
func (s *Sender) Next(limit int) Step {
	switch {
	case s.Busy():
		return Step{Action: Wait}
	case s.ended:
		return Step{Action: Done}
	case !s.granted:
		return Step{Action: Wait}
	case s.next < s.grant.To && s.writing:
		return rangeStep(Write, s.next, s.grant.To, limit)
	case s.next < s.grant.To:
		return rangeStep(SendPiece, s.next, s.grant.To, limit)
	case s.resendFrom < s.grant.From:
		return rangeStep(SendPiece, s.resendFrom, s.grant.From, limit)
	case s.grant.From > 0 && !s.released:
		return Step{Action: Wait}
	case s.grant.needsFinish():
		return Step{Action: SendFinish, Len: s.written}
	}
	return Step{Action: Done}
}

// Did records that the step which Next returned was carried out.
func (s *Sender) Did(step Step) {
	switch step.Action {
	case Write:
		s.next += step.Len
		s.written += step.Len
	case SendPiece:
		if step.Offset < s.grant.From {
			s.resendFrom += step.Len
		} else {
			s.next += step.Len
		}
	case SendFinish:
		s.ended = true
	}
}

// Failed records that the Write which Next returned failed. Its bytes, and all
// that follow, go as pieces.
func (s *Sender) Failed(step Step) {
	if step.Action == Write {
		s.writing = false
	}
}

// Started records that the Write which Next returned goes on in the background.
// Ended follows, in place of Did or Failed.
func (s *Sender) Started(step Step) { s.inFlight = step.Len }

// Busy reports whether a write has started and not ended.
func (s *Sender) Busy() bool { return s.inFlight > 0 }

// Ended records the end of the write that was started.
func (s *Sender) Ended(succeeded bool) {
	step := Step{Action: Write, Offset: s.next, Len: s.inFlight}
	s.inFlight = 0
	if succeeded {
		s.Did(step)
	} else {
		s.Failed(step)
	}
}
