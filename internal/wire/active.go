package wire

import (
	"fmt"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// Active messages and replies travel like other messages, in two scopes that no user can
// name. A call's number is their tag. When they are eager they have kinds of their own,
// since these IDs do not fit in an Eager frame.
const (
	ActiveScope = MaxScope + 1
	ReplyScope  = MaxScope + 2
)

// FailClosing is the third word of a Fail frame whose sender drops the call because it is closing.
const FailClosing = 1

// MaxHeader is the length of an active message's longest header.
const MaxHeader = 512

// ActiveWindow is the greatest total [Weight] of one peer's active messages that may be on their
// way or waiting for their handlers.
const ActiveWindow = 2 << 20

// Weight returns the most memory that a receiver could need for an active message that waits.
func Weight(headerLen, size int) int {
	if size > tl.MaxCopy-headerLen {
		return Cost(headerLen)
	}
	return Cost(headerLen + size)
}

// An Envelope is an active message's immediate data. From the lowest bit up it holds the
// handler's ID in 16 bits, the header's length in 10, and a call's timeout in milliseconds.
type Envelope uint64

const (
	headerLenShift = 16
	timeoutShift   = 26
	// maxTimeout is over eight years.
	maxTimeout = (1<<(64-timeoutShift) - 1) * time.Millisecond
)

// EnvelopeOf makes an envelope. A timeout of zero stands for none, and any other is rounded up.
func EnvelopeOf(id uint16, headerLen int, timeout time.Duration) Envelope {
	millis := (min(timeout, maxTimeout) + time.Millisecond - 1) / time.Millisecond
	return Envelope(id) | Envelope(headerLen)<<headerLenShift | Envelope(millis)<<timeoutShift
}

// Handler returns the handler's ID.
func (e Envelope) Handler() uint16 { return uint16(e) }

// Timeout returns how long the caller will wait, or 0 if it has no deadline.
func (e Envelope) Timeout() time.Duration { return time.Duration(e>>timeoutShift) * time.Millisecond }

// Split cuts the header from the start of b.
func (e Envelope) Split(b []byte) (header, rest []byte, err error) {
	n := int(e >> headerLenShift & (1<<(timeoutShift-headerLenShift) - 1))
	if n > min(len(b), MaxHeader) {
		return nil, nil, fmt.Errorf("a header of %d bytes is longer than the body or the limit of %d", n, MaxHeader)
	}
	return b[:n], b[n:], nil
}
