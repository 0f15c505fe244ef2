package device

// A Lane is a lane that carries no frames. It copies between the devices of two
// workers, beside whichever link joins them. It is a tl.Lane too, whose Link and
// Costs the worker never calls.
type Lane interface {
	// Attach returns the lane's part of one connection. It is called when that first
	// meets device memory, a key or a note. It does not wait for the peer.
	Attach(h Host) Link
}

// A Host is the connection, as its [Link] sees it.
type Host interface {
	// Note sends up to MaxNote bytes to the peer's link, in order with the frames of the
	// connection. The link calls it only from its own methods. It keeps no reference to body.
	Note(body []byte)
	// Wake asks for a Poll. Any goroutine may call it at any time, and it never blocks.
	Wake()
	// SameUser reports whether the peer is known to be a process of this user on this
	// host. No other may be given access beyond the bytes that are exposed to it.
	SameUser() bool
}

// MaxNote is the length of the longest note, and MaxKey that of the longest key.
const (
	MaxNote = 1 << 10
	MaxKey  = 256
)

// A Link reads the peer's device memory. Nothing writes another worker's memory, so
// a receiver never depends on its peer to get its buffer back. The worker calls a link
// under its own lock, and never from a [Completion].
//
// Any error but Noted's means only that those bytes must go through the host.
type Link interface {
	// Expose opens s to the peer's reads, and appends a key for it to key. The work
	// on its stream has finished.
	Expose(key []byte, s Span) ([]byte, error)
	// Revoke releases a key. A read that is still under way may fail or bring anything,
	// and the peer discards it. Revoke may follow Close.
	Revoke(key []byte)

	// StartRead begins to fill dst, which is not empty, from the start of what the
	// peer exposed under key. The key may hold anything, and is not kept. The work on dst's
	// stream has finished. After an error nothing has started.
	StartRead(dst Span, key []byte, done Completion) error
	// Stop asks that a read end soon, whole or not. It still ends through Poll.
	Stop(done Completion)

	// Noted takes a note from the peer's link. An error is a protocol error.
	Noted(body []byte) error

	// Poll advances the link, and reports whether it got anything done.
	Poll() bool
	// Arm reports false if Poll has something to do. Otherwise the link calls
	// [Host.Wake] once it has.
	Arm() bool

	// Close ends every read without calling its Completion. When it returns, the link
	// touches none of their buffers again.
	Close()
}

// A Completion hears of the end of a read. It is comparable.
type Completion interface {
	// Copied is called once, from Poll, when the link has let go of dst. If err is nil,
	// every byte is in place and route says how they came.
	Copied(route Route, err error)
}

// A Route is the way that a message's bytes took.
type Route struct {
	// Way is "host" (staged), "copy" (on one device), "peer" (straight from one device
	// to another) or "forwarded".
	Way string
	// Paths has, for each path that was used, the UUIDs of its devices from the
	// sender's to the receiver's. It is nil for "host". Nobody may change it.
	Paths [][]string
}
