package tl

import (
	"errors"

	"github.com/tagwire/tagwire/tl/mem"
)

// Access is what a peer may do with an exposed buffer.
type Access uint8

// The kinds of access.
const (
	ReadAccess Access = iota + 1
	WriteAccess
)

// MaxKey is the length of the longest key that [Exposer.Expose] may make.
const MaxKey = 256

// ErrStillWriting is returned by the Close method of an [Exposer] if the peer has
// stalled in the middle of a write and cannot be stopped. After any other result
// the peer writes to no exposed buffer again.
var ErrStillWriting = errors.New("the peer is still writing to exposed memory")

// An Exposer is the passive half of a link that is [OneSided] or a [Mover].
type Exposer interface {
	// Expose opens buf to the peer and appends a key for it to key. It returns
	// false, and key as it was, if this link cannot expose such memory, or no more
	// for now. The key must work once a frame sent afterwards has been delivered.
	Expose(key []byte, buf mem.Buffer, access Access) ([]byte, bool)

	// Revoke releases a key that Expose made. The protocol never revokes write
	// access while the peer may be using it, but it does revoke read access. Such
	// a read may fail or bring anything, and the peer discards it; frames must go
	// on passing both ways. Revoke may follow Close.
	Revoke(key []byte)
}

// An Evictor is an [Exposer] that can take a buffer back from a writer by force, so
// that a cancelled receive need not wait for a peer that has stalled.
type Evictor interface {
	// Evict is Revoke for a write key that the peer may be using, or may use at any
	// later time. If it reports true, no write with that key lands anywhere again.
	// Other transfers may fail as a result, but frames must go on passing. If it
	// reports false, the key is as it was.
	Evict(key []byte) bool
}

// A OneSided link copies between this process's buffers and those that the peer
// has exposed, without the peer taking part.
//
// A failed read or write does not end the link: the worker sends the remaining
// bytes in frames. Keys that Read and Write are given come from the peer and
// may hold anything.
type OneSided interface {
	Exposer

	// Read copies n bytes, at most [MaxCopy], from the buffer that the peer
	// exposed under key into dst. They lie at offset in both.
	Read(dst mem.Buffer, key []byte, offset, n int) error

	// Write is the reverse of Read. The bytes are in place before any frame
	// sent afterwards is delivered.
	Write(src mem.Buffer, key []byte, offset, n int) error
}

// A Viewer is a [OneSided] link that can show the peer's buffer where it lies, so
// that a reduction reads it with no copy.
type Viewer interface {
	// View is Read that gives the bytes to a sink. It does so once if it returns
	// nil, and otherwise not at all.
	View(to Sink, key []byte, offset, n int) error
}

// A Sink takes in the bytes of a message.
type Sink interface {
	// Consume takes the bytes at offset, which are valid only during the call.
	Consume(offset int, data []byte)
}
