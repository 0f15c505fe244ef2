package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/tagwire/tagwire/internal/rma"
)

// Open, Get and Atomic are requests. Each side numbers its own from 0, and the other gives each
// one Answer, in order. Data and Answer have that number beside their kind. Put, Detach, Revoked
// and Wake have the region's number there, and get no answer.

// MaxRequests is the most requests that may be waiting for their answers.
const MaxRequests = 1024

// An Outcome says how a request ended.
type Outcome uint64

// The outcomes.
const (
	Done     Outcome = iota
	NoRegion         // the key is wrong, or the region has closed
)

// A PutWord is the third word of a Put frame.
type PutWord uint64

// PutWordOf joins an update and the frame's place among the Put frames of its session, from 1.
func PutWordOf(sequence uint64, u rma.Update) PutWord { return PutWord(sequence<<8 | uint64(u)) }

// Sequence returns the frame's place.
func (w PutWord) Sequence() uint64 { return uint64(w >> 8) }

// Update returns what is to be done with the body.
func (w PutWord) Update() rma.Update { return rma.Update(w) }

// GetLen is the length of a Get frame's body.
const GetLen = 8

// An AtomicRequest is the body of an Atomic frame.
type AtomicRequest struct {
	Operand, Expected uint64
	Update            rma.Update
}

const atomicLen = 8 + 8 + 1

// Append appends the body to b.
func (a AtomicRequest) Append(b []byte) []byte {
	b = binary.LittleEndian.AppendUint64(b, a.Operand)
	b = binary.LittleEndian.AppendUint64(b, a.Expected)
	return append(b, byte(a.Update))
}

// ParseAtomic is the reverse of Append.
func ParseAtomic(body []byte) (AtomicRequest, error) {
	if len(body) != atomicLen {
		return AtomicRequest{}, fmt.Errorf("its body has %d bytes, not %d", len(body), atomicLen)
	}
	return AtomicRequest{binary.LittleEndian.Uint64(body), binary.LittleEndian.Uint64(body[8:]), rma.Update(body[16])}, nil
}

// An Opening is the content of the Answer to an Open that has succeeded.
type Opening struct {
	Misalignment int // see [rma.Bounds]
	// On a link that maps, the keys are those of the region and its gate. On any other they
	// are for reading and for writing. Either may be empty.
	Keys [2][]byte
}

// Answer returns the value and the body of the frame. It appends the body to b.
func (o Opening) Answer(b []byte) (value uint64, body []byte) {
	return uint64(o.Misalignment) | uint64(len(o.Keys[0]))<<3, append(append(b, o.Keys[0]...), o.Keys[1]...)
}

// ParseOpening is the reverse of Answer. The keys are parts of body.
func ParseOpening(value uint64, body []byte) (Opening, error) {
	first := value >> 3
	if first > uint64(len(body)) {
		return Opening{}, fmt.Errorf("a key of %d bytes is longer than the body", first)
	}
	return Opening{int(value & 7), [2][]byte{body[:first], body[first:]}}, nil
}
