// Package wire lays out the frames that two workers exchange over a link.
//
// The low byte of a header's first word is the frame's kind, and the other 56
// bits are the number of the transfer that it belongs to, if any. Each side
// numbers its own announcements 0, 1, 2 and so on. An eager frame has the ID
// of its scope there instead. Numbers in a body are
// little-endian. The handshake settles the version that these frames follow.
package wire

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/tagwire/tagwire/tl"
)

// A Kind says what a frame means, and what its other words and body hold.
type Kind uint8

// The kinds of frame. The comments list the header's second and third words, if a kind uses
// them, and then its body or its meaning.
const (
	Eager     Kind = iota + 1 // tag, immediate; the message
	Announce                  // tag, immediate; its length and scope, 8 bytes each, then a key if it may be read
	Grant                     // from, to; a key if that range may be written
	Piece                     // offset; bytes of the message
	Release                   // how many bytes were read
	Finish                    // how many bytes were written
	Cancel                    // the sender has withdrawn the message
	Stop                      // a StopReason: the receiver wants no more of it
	Credit                    // amount, a CreditReason
	Ask                       // the credit that the next message needs
	Heartbeat                 // the sender is alive
	Notice                    // scope; the bytes given to Scope.Notify
	Bye                       // no message follows, and all earlier sends have ended
	ByeAck                    // all messages have been taken in; no frame follows
	Abort                     // the body says why, in text; no frame follows

	// These pass only between workers that both have a device lane.
	AnnounceDevice // as Announce, with a device's key; if it has none, a Key may follow
	Key            // the body is that key, or is empty if there will be none
	DeviceNote     // the body is for the peer's device lane
)

var kindNames = [...]string{
	Eager: "eager", Announce: "announce", Grant: "grant", Piece: "piece", Release: "release",
	Finish: "finish", Cancel: "cancel", Stop: "stop", Credit: "credit", Ask: "ask",
	Heartbeat: "heartbeat", Notice: "notice", Bye: "bye", ByeAck: "bye-ack", Abort: "abort",
	AnnounceDevice: "announce-device", Key: "key", DeviceNote: "device-note",
}

func (k Kind) String() string {
	if int(k) < len(kindNames) && kindNames[k] != "" {
		return kindNames[k]
	}
	return fmt.Sprintf("kind %d", uint8(k))
}

// NamesTransfer reports whether a frame of this kind belongs to a transfer.
func (k Kind) NamesTransfer() bool {
	return k >= Announce && k <= Stop || k == AnnounceDevice || k == Key
}

// MaxBody returns the longest body that a frame of this kind may have.
func (k Kind) MaxBody() int {
	switch k {
	case Eager:
		return tl.MaxCopy
	case Piece:
		return tl.MaxBody
	case Announce, AnnounceDevice:
		return announcementLen + tl.MaxKey
	case Grant, Key:
		return tl.MaxKey
	case Notice, Abort, DeviceNote:
		return tl.MinBody
	default:
		return 0
	}
}

// A StopReason says why a receiver stops a transfer.
type StopReason uint64

// The reasons to stop.
const (
	Abandoned StopReason = iota // the receive that had matched it was cancelled
	Refused                     // the receiver is closing, and no receive had matched it
)

// A CreditReason says why credit is given.
type CreditReason uint64

// The reasons for a Credit frame. The first frame on a link is a Credit that answers
// as if the peer had sent an Ask.
const (
	TopUp     CreditReason = iota // not in answer to an Ask
	Answered                      // in answer to an Ask
	Exhausted                     // in answer to an Ask that cannot be met: announce instead
)

// MaxPending is the most messages that one side may have announced whose transfers
// have not ended.
const MaxPending = 1 << 20

// Header makes a frame's header.
func Header(k Kind, transfer, w1, w2 uint64) tl.Header {
	return tl.Header{W0: transfer<<8 | uint64(k), W1: w1, W2: w2}
}

// KindOf returns a frame's kind.
func KindOf(h tl.Header) Kind { return Kind(h.W0) }

// Transfer returns the number of the transfer that a frame belongs to.
func Transfer(h tl.Header) uint64 { return h.W0 >> 8 }

// Int reads a length or offset. One too large for an int comes out negative.
func Int(word uint64) int {
	if word > math.MaxInt {
		return -1
	}
	return int(word)
}

// MaxScope is the highest ID of a scope: the room beside the kind in an Eager frame's first word.
const MaxScope = 1<<56 - 1

// EagerHeader makes the header of an Eager frame.
func EagerHeader(scope, tag, immediate uint64) tl.Header { return Header(Eager, scope, tag, immediate) }

// EagerScope returns the scope of an Eager frame.
func EagerScope(h tl.Header) uint64 { return h.W0 >> 8 }

// An Announcement is the content of an Announce or AnnounceDevice frame.
type Announcement struct {
	Transfer  uint64
	Scope     uint64
	Tag       uint64
	Immediate uint64
	Size      int
	Key       []byte
	OnDevice  bool
	// Short marks a message that would have been eager with enough credit. The receiver may
	// grant it before a receive has matched it, and its bytes come in one piece.
	Short bool
}

const (
	announcementLen = 16
	shortBit        = 1 << 63 // in the word that holds the scope
)

// Frame returns the frame, whose body it appends to body.
func (a *Announcement) Frame(body []byte) (tl.Header, []byte) {
	body = binary.LittleEndian.AppendUint64(body, uint64(a.Size))
	scope := a.Scope
	if a.Short {
		scope |= shortBit
	}
	body = binary.LittleEndian.AppendUint64(body, scope)
	kind := Announce
	if a.OnDevice {
		kind = AnnounceDevice
	}
	return Header(kind, a.Transfer, a.Tag, a.Immediate), append(body, a.Key...)
}

// Parse is the reverse of Frame. The key is part of body.
func (a *Announcement) Parse(h tl.Header, body []byte) error {
	if len(body) < announcementLen {
		return fmt.Errorf("a body of %d bytes is too short", len(body))
	}
	size := binary.LittleEndian.Uint64(body)
	a.Size = Int(size)
	if a.Size < 0 {
		return fmt.Errorf("a length of %d bytes is too great", size)
	}
	a.Transfer, a.Tag, a.Key, a.OnDevice = Transfer(h), h.W1, body[announcementLen:], KindOf(h) == AnnounceDevice
	scope := binary.LittleEndian.Uint64(body[8:])
	a.Scope, a.Short, a.Immediate = scope&^shortBit, scope&shortBit != 0, h.W2
	if a.Scope > MaxScope {
		return fmt.Errorf("its scope, %d, is out of range", a.Scope)
	}
	if a.Short && (a.OnDevice || a.Size == 0 || a.Size > tl.MaxCopy) {
		return fmt.Errorf("only a message of 1 to %d bytes in host memory may be marked as short", tl.MaxCopy)
	}
	return nil
}

// The credit for an eager message is the memory that a receiver needs to hold it.
// That is its length rounded up to a power of two, plus recordCost for its record
// and its entries in up to four of the matcher's indexes.
const (
	recordCost   = 512
	smallestBits = 4
)

// SizeClass returns the base 2 logarithm of the size of the buffer that holds n bytes.
func SizeClass(n int) int {
	return bits.Len(uint(max(n, 1)-1) | (1<<smallestBits - 1))
}

// Cost returns the credit that an eager message of n bytes uses up.
func Cost(n int) int {
	if n <= 1<<smallestBits { // a bit scan is slow on some processors
		return recordCost + 1<<smallestBits
	}
	return recordCost + 1<<SizeClass(n)
}
