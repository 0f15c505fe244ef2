package script

import "time"

// The scopes in which active messages and replies are announced.
const (
	ActiveScope = 1 << 56
	ReplyScope  = 1<<56 + 1
)

// Window is the most weight that a sender's active messages may have before they are dequeued.
const Window = 1 << 21

// Closing is the W2 of a Fail whose sender is closing.
const Closing = 1

// Envelope returns the immediate data of an active message.
func Envelope(handler, headerLen uint64, timeout time.Duration) uint64 {
	return handler | headerLen<<16 | uint64(timeout.Milliseconds())<<26
}

// Timeout returns the timeout in the envelope of an Active frame.
func (f Frame) Timeout() time.Duration { return time.Duration(f.W2>>26) * time.Millisecond }
