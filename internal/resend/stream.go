package resend

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tl"
)

// Limits bound what a stream keeps. Both count a frame as its body and [Overhead].
type Limits struct {
	// Kept is the most that may be unconfirmed. Sending pauses there.
	Kept int
	// Unreported is how much may be received before an Ack is due. With the longest frame it
	// must not exceed the peer's Kept, or both sides could wait for good.
	Unreported int
}

// minReported is the least that a frame counts towards an Ack. It keeps the peer's copies of short
// frames few enough to stay in its cache.
const minReported = 256

// A Stream is one side's state for both directions.
type Stream struct {
	limits Limits
	log    log

	// Of all the sequenced frames, the peer has confirmed the first confirmed. The present link
	// has taken those up to next, and some link has taken those up to sent.
	confirmed, next, sent uint64

	received   uint64
	unreported int // bytes since the last Ack or Resume
	owesAck    bool

	owesResume, awaitsResume bool
}

// New returns the state of a session that has just got its first link.
func New(limits Limits) Stream { return Stream{limits: limits} }

// An Action is a kind of [Step].
type Action uint8

// The actions.
const (
	Wait       Action = iota // nothing is owed
	SendResume               // send Resume with Count
	SendAck                  // send Ack with Count
	SendAgain                // send the frame again
)

// A Step is what a stream wants its caller to send next. The body is valid until the stream changes.
type Step struct {
	Action Action
	Count  uint64
	Header tl.Header
	Body   []byte
}

// Next returns what to do now, and changes nothing.
func (s *Stream) Next() Step {
	switch {
	case s.owesResume:
		return Step{Action: SendResume, Count: s.received}
	case s.owesAck:
		return Step{Action: SendAck, Count: s.received}
	case s.awaitsResume || s.next == s.sent:
		return Step{}
	}
	h, body := s.log.atCursor()
	return Step{Action: SendAgain, Header: h, Body: body}
}

// Did records that the link has taken the frame of the step that Next returned.
func (s *Stream) Did(step Step) {
	if step.Action == SendAgain {
		s.next++
		s.log.advanceCursor()
		return
	}
	s.owesResume, s.owesAck, s.unreported = false, false, 0
}

// Live reports whether new frames may be sent: the link has had all that went before.
func (s *Stream) Live() bool { return s.Receiving() && s.next == s.sent }

// Receiving reports whether the peer may send more than Resume on the present link.
func (s *Stream) Receiving() bool { return !s.owesResume && !s.awaitsResume }

// HasRoom reports whether a new frame with a body of n bytes can be kept.
func (s *Stream) HasRoom(n int) bool { return s.log.used+Overhead+n <= s.limits.Kept }

// Sent keeps a new frame that the link has taken. The stream is Live, and has room for it.
func (s *Stream) Sent(h tl.Header, body []byte) {
	s.log.append(h, body)
	s.sent++
	s.next++
}

// Received counts a frame with a body of n bytes, and reports whether an Ack is now due.
func (s *Stream) Received(n int) bool {
	s.received++
	s.unreported += max(Overhead+n, minReported)
	s.owesAck = s.owesAck || s.unreported >= s.limits.Unreported
	return s.owesAck
}

// RequestAck makes an Ack due.
func (s *Stream) RequestAck() { s.owesAck = true }

// OnAck takes the peer's Ack.
func (s *Stream) OnAck(count uint64) error {
	if s.awaitsResume {
		return errors.New("it comes before the resume")
	}
	return s.confirm(count, s.next)
}

// Cut notes that the link is gone, and that nothing more will be delivered from it.
func (s *Stream) Cut() { s.owesResume, s.awaitsResume = true, true }

// OnResume takes the peer's Resume.
func (s *Stream) OnResume(count uint64) error {
	if !s.awaitsResume {
		return errors.New("the link has been resumed already, or is the first")
	}
	if err := s.confirm(count, s.sent); err != nil {
		return err
	}
	s.awaitsResume, s.next = false, count
	s.log.rewind()
	return nil
}

func (s *Stream) confirm(count, most uint64) error {
	if count < s.confirmed || count > most {
		return fmt.Errorf("it counts %d frames, and the count must be from %d to %d", count, s.confirmed, most)
	}
	if count == s.sent {
		s.confirmed, s.log = count, log{buf: s.log.buf}
	}
	for ; s.confirmed < count; s.confirmed++ {
		s.log.dropOldest()
	}
	return nil
}

// Confirmed reports whether the peer is known to have received every frame.
func (s *Stream) Confirmed() bool { return s.confirmed == s.sent }

// Settled reports whether each side has been sent the other's full count.
func (s *Stream) Settled() bool { return s.Live() && s.Confirmed() && s.unreported == 0 }

// Shrink frees the memory for frames, if none is kept.
func (s *Stream) Shrink() {
	if s.Confirmed() {
		s.log = log{}
	}
}
