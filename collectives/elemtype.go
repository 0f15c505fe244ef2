package collectives

import (
	"fmt"
	"reflect"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl/mem"
)

// A point-to-point message has its buffer's ElemID as its stamp, and a receive of another
// type refuses it. The ID of a number says which type that is. The ID of a struct or an
// array is a hash, so a rank sends the type's name ahead of its first such message.

const (
	// hashedID is set in an ID that is a hash.
	hashedID = 1 << 63
	// maxTypeNames bounds the names that are kept for each rank.
	maxTypeNames = 1 << 10
)

// stampOf returns the stamp of a point-to-point message.
func stampOf(data mem.Buffer) wire.Stamp { return wire.Stamp{Low: data.ElemID()} }

// nameType comes before a message whose ID is a hash is sent to a rank.
func (c *Comm) nameType(data mem.Buffer, to int) {
	m, id := &c.world.members[c.members[to]], data.ElemID()
	if m.typesNamed[id] {
		return
	}
	if m.typesNamed == nil {
		m.typesNamed = map[uint64]bool{}
	}
	m.typesNamed[id] = true
	c.conn(to).Notify(notice{kind: typeName, call: id, text: data.Elem().String()}.marshal())
}

func (m *member) onTypeName(n notice) {
	if m.typeNames == nil {
		m.typeNames = map[uint64]string{}
	}
	if len(m.typeNames) < maxTypeNames {
		m.typeNames[n.call] = n.text
	}
}

// typeMismatch restates a receive's refusal of a message.
func (c *Comm) typeMismatch(e *peer.ElemError) error {
	rank := c.ranks[e.Source]
	sent, named := c.world.members[c.members[rank]].typeNames[e.Sent]
	switch {
	case e.Sent < hashedID:
		sent = reflect.Kind(e.Sent).String()
	case !named:
		sent = fmt.Sprintf("a struct or array that hashes to %x", e.Sent)
	case sent == e.Want.String():
		sent += " (which it defines differently)"
	}
	return fault.Newf(ErrMismatch, "rank %d sent elements of type %s with tag %d, and the receive is for %v, so the message is dropped",
		rank, sent, int(uint32(e.Tag)), e.Want)
}
