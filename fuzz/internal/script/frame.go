package script

import (
	"fmt"
	"math/bits"

	"github.com/tagwire/tagwire/tl"
)

// A Kind says what a frame is.
type Kind byte

// The kinds of frame.
const (
	Eager Kind = iota + 1
	Announce
	Grant
	Piece
	Release
	Finish
	Cancel
	Stop
	Credit
	Ask
	Heartbeat
	Notice
	Bye
	ByeAck
	Abort

	AnnounceDevice
	Key
	DeviceNote

	Active
	Reply
	Fail
	CancelCall
	Lookup
	Found
	Dequeued

	Open
	Put
	Get
	Atomic
	Data
	Answer
	Detach
	Revoked
	Wake

	Ack
	Resume
	Regrant
)

func (k Kind) String() string {
	if k < Eager || k > Regrant {
		return fmt.Sprintf("Kind%d", byte(k))
	}
	return [...]string{
		"Eager", "Announce", "Grant", "Piece", "Release", "Finish", "Cancel", "Stop",
		"Credit", "Ask", "Heartbeat", "Notice", "Bye", "ByeAck", "Abort", "AnnounceDevice", "Key", "DeviceNote",
		"Active", "Reply", "Fail", "CancelCall", "Lookup", "Found", "Dequeued",
		"Open", "Put", "Get", "Atomic", "Data", "Answer", "Detach", "Revoked", "Wake",
		"Ack", "Resume", "Regrant",
	}[k-Eager]
}

// The reasons of a Credit.
const (
	TopUp = iota
	Answered
	Exhausted
)

// The reasons of a Stop.
const (
	Abandoned = iota
	Refused
	Received
)

// A Frame is any frame, legal or not. T is the number of its transfer, request or region, or the
// scope of an Eager frame. An empty Body is nil.
type Frame struct {
	Kind      Kind
	T, W1, W2 uint64
	Body      []byte
}

func (f Frame) String() string {
	return fmt.Sprintf("%v(%d, %d, %d, %d bytes)", f.Kind, f.T, f.W1, f.W2, len(f.Body))
}

func (f Frame) header() tl.Header { return tl.Header{W0: uint64(f.Kind) | f.T<<8, W1: f.W1, W2: f.W2} }

// frameOf copies body.
func frameOf(h tl.Header, body []byte) Frame {
	return Frame{Kind: Kind(h.W0), T: h.W0 >> 8, W1: h.W1, W2: h.W2, Body: append([]byte(nil), body...)}
}

// Short is added to the scope of an Announce whose message may be granted early.
const Short = 1 << 63

// AnnounceBody returns the body of an Announce.
func AnnounceBody(size, scope uint64, key []byte) []byte {
	return append(le.AppendUint64(le.AppendUint64(nil, size), scope), key...)
}

// Size returns the size that an Announce gives.
func (f Frame) Size() uint64 { return le.Uint64(f.Body) }

// Scope returns the scope that an Announce gives.
func (f Frame) Scope() uint64 { return le.Uint64(f.Body[8:]) &^ Short }

// ReadKey returns the key of an Announce.
func (f Frame) ReadKey() []byte { return f.Body[16:] }

// Cost returns the credit that an Eager frame of n bytes takes.
func Cost(n int) uint64 { return 512 + 1<<bits.Len(uint(max(n, 16)-1)) }
