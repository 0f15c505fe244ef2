package collectives

import (
	"fmt"
	"reflect"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/tl/mem"
)

// A point-to-point message has its buffer's ElemID as its immediate data, and a receive of another
// type refuses it. The ID of a number says which type that is. The ID of a struct or an
// array is a hash, so a rank sends the type's name ahead of its first such message.

const (
	// hashedID is set in an ID that is a hash.
	hashedID = 1 << 63
	// maxTypeNames bounds the names that are kept for each rank.
	maxTypeNames = 1 << 10
)

// immediateOf returns the immediate data of a message. It is 0 for an empty message, which matches any type.
func immediateOf(data mem.Buffer) uint64 {
	if data.Len() == 0 {
		return 0
	}
	return data.ElemID()
}

// typeNames records the names of element types that this rank and one member have exchanged, by ID.
type typeNames struct {
	sent     map[uint64]bool
	received map[uint64]string
}

// sendTypeName tells a rank the name of data's element type, unless it has done so before. It takes the lock itself.
func (c *Comm) sendTypeName(data mem.Buffer, to int, e *endpoint.Endpoint) {
	c.job.lock()
	defer c.job.unlock()
	names, id := &c.member(to).types, data.ElemID()
	if names.sent[id] {
		return
	}
	if names.sent == nil {
		names.sent = map[uint64]bool{}
	}
	names.sent[id] = true
	c.job.notify(e, membership.Notice{Kind: membership.KindTypeName, TypeID: id, Text: data.Elem().String()})
}

func (names *typeNames) learn(id uint64, name string) {
	if names.received == nil {
		names.received = map[uint64]string{}
	}
	if len(names.received) < maxTypeNames {
		names.received[id] = name
	}
}

// typeMismatch returns the error for a receive that has refused a message of another type.
func (c *Comm) typeMismatch(e *endpoint.ImmediateError) error {
	rank := c.ranks[e.Source]
	sent, named := c.member(rank).types.received[e.Got]
	switch {
	case e.Got < hashedID:
		sent = reflect.Kind(e.Got).String()
	case !named:
		sent = fmt.Sprintf("a struct or array that hashes to %x", e.Got)
	case sent == e.Elem.String():
		sent += " (which it defines differently)"
	}
	return fault.Newf(ErrMismatch, "rank %d sent elements of type %s with tag %d, and the receive is for %v, so the message is dropped",
		rank, sent, e.Tag, e.Elem)
}
