// Package wire lays out the frames that two workers exchange over a link.
//
// The low byte of a header's first word is the frame's kind, and the other 56
// bits are the number of the transfer that it belongs to, if any. Each side
// numbers its own announcements 0, 1, 2 and so on. An eager frame has the ID
// of its scope there instead, and a frame for remote memory has the number of a
// request or a region. Numbers in a body are little-endian.
// The handshake settles the version that these frames follow.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/tagwire/tagwire/internal/rma"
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

	// These serve active messages and calls. See active.go.
	Active     // call or 0, an Envelope; the header and the data
	Reply      // call; the data
	Fail       // call, FailClosing or 0; the handler's error, in text
	CancelCall // call, 1 if its deadline has passed
	Lookup     // a handler's ID
	Found      // that ID, 1 if there is such a handler
	Dequeued   // the weight of the active messages that have stopped waiting

	// These serve remote memory. See rma.go.
	Open    // a region's key
	Put     // offset, a PutWord; the bytes or operands
	Get     // region, offset; the length, in 8 bytes
	Atomic  // region, offset; an AtomicRequest
	Data    // offset; bytes that a Get asked for
	Answer  // an Outcome, a value; the keys for an Open, or all the bytes of a short Get
	Detach  // the sender has finished with the region
	Revoked // the last put that was applied: the region has closed
	Wake    // the sender has written to a mapped region whose owner was watching

	// These pass only in a session that can outlive its links. See package resend.
	Ack     // the sequenced frames received, 1 if the peer is to answer on every path
	Resume  // that count, the number of the next announcement
	Regrant // from, to: the sender is to deliver that range in pieces

	kindCount
)

// kinds describes each kind. One that is numbered uses the 56 bits beside it in the first word.
var kinds = [kindCount]struct {
	name     string
	numbered bool
	maxBody  int
}{
	Eager:     {"eager", true, tl.MaxCopy},
	Announce:  {"announce", true, announcementLen + MaxHeader + tl.MaxKey},
	Grant:     {"grant", true, tl.MaxKey},
	Piece:     {"piece", true, tl.MaxBody},
	Release:   {"release", true, 0},
	Finish:    {"finish", true, 0},
	Cancel:    {"cancel", true, 0},
	Stop:      {"stop", true, 0},
	Credit:    {"credit", false, 0},
	Ask:       {"ask", false, 0},
	Heartbeat: {"heartbeat", false, 0},
	Notice:    {"notice", false, tl.MinBody},
	Bye:       {"bye", false, 0},
	ByeAck:    {"bye-ack", false, 0},
	Abort:     {"abort", false, tl.MinBody},

	AnnounceDevice: {"announce-device", true, announcementLen + MaxHeader + tl.MaxKey},
	Key:            {"key", true, tl.MaxKey},
	DeviceNote:     {"device-note", false, tl.MinBody},

	Active:     {"active", false, tl.MaxCopy},
	Reply:      {"reply", false, tl.MaxCopy},
	Fail:       {"fail", false, tl.MinBody},
	CancelCall: {"cancel-call", false, 0},
	Lookup:     {"lookup", false, 0},
	Found:      {"found", false, 0},
	Dequeued:   {"dequeued", false, 0},

	Open:    {"open", true, rma.KeyLen},
	Put:     {"put", true, tl.MaxCopy},
	Get:     {"get", true, GetLen},
	Atomic:  {"atomic", true, atomicLen},
	Data:    {"data", true, tl.MaxCopy},
	Answer:  {"answer", true, tl.MinBody},
	Detach:  {"detach", true, 0},
	Revoked: {"revoked", true, 0},
	Wake:    {"wake", true, 0},

	Ack:     {"ack", false, 0},
	Resume:  {"resume", false, 0},
	Regrant: {"regrant", true, 0},
}

// Known reports whether there is such a kind.
func (k Kind) Known() bool { return k >= Eager && k < kindCount }

func (k Kind) String() string {
	if k.Known() {
		return kinds[k].name
	}
	return fmt.Sprintf("kind %d", uint8(k))
}

// Numbered reports whether a frame of this kind has a number beside the kind.
func (k Kind) Numbered() bool { return k.Known() && kinds[k].numbered }

// ForDevices reports whether this kind passes only between workers that both have a device lane.
func (k Kind) ForDevices() bool { return k >= AnnounceDevice && k <= DeviceNote }

// ForRecovery reports whether this kind passes only in a session that can outlive its links.
func (k Kind) ForRecovery() bool { return k >= Ack && k <= Regrant }

// Sequenced reports whether such a session counts frames of this kind, and resends those that are lost.
func (k Kind) Sequenced() bool {
	const others = 1<<Grant | 1<<Piece | 1<<Release | 1<<Finish | 1<<Heartbeat | 1<<Abort | 1<<Ack | 1<<Resume | 1<<Regrant
	return uint64(others)>>k&1 == 0
}

// MaxBody returns the longest body that a frame of this kind may have.
func (k Kind) MaxBody() int {
	if !k.Known() {
		return 0
	}
	return kinds[k].maxBody
}

// A StopReason says why a receiver stops a transfer.
type StopReason uint64

// The reasons to stop.
const (
	Abandoned StopReason = iota // the receive that had matched it was cancelled
	Refused                     // the receiver is closing, and no receive had matched it
	Received                    // all of it has come; only in a session that can outlive its links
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
	Header    []byte // of an active message, whose Immediate is an Envelope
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
	return Header(kind, a.Transfer, a.Tag, a.Immediate), append(append(body, a.Header...), a.Key...)
}

// Parse is the reverse of Frame. The header and the key are parts of body.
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
	if a.Scope > ReplyScope {
		return fmt.Errorf("its scope, %d, is out of range", a.Scope)
	}
	if a.Scope == ActiveScope {
		if a.Short {
			return errors.New("an active message may not be marked as short")
		}
		var err error
		a.Header, a.Key, err = Envelope(a.Immediate).Split(a.Key)
		if err != nil {
			return err
		}
	}
	if len(a.Key) > tl.MaxKey {
		return fmt.Errorf("its key has %d bytes, and the limit is %d", len(a.Key), tl.MaxKey)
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
