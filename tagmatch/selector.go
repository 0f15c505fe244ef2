package tagmatch

import "fmt"

const allBits = ^uint64(0)

// A Selector says which messages a receive will take. It is comparable. The zero
// Selector is [Any].
type Selector struct {
	// A value has no bit set outside its mask, and sourceMask is all or nothing.
	tag, mask          uint64
	source, sourceMask uint64
}

// Tag selects messages with this tag, from any source.
func Tag(tag uint64) Selector { return Selector{tag: tag, mask: allBits} }

// Masked selects messages, from any source, whose tag agrees with tag in the bits
// that are set in mask.
func Masked(tag, mask uint64) Selector { return Selector{tag: tag & mask, mask: mask} }

// Any selects every message.
func Any() Selector { return Selector{} }

// From returns s narrowed to messages from peer, in place of any source that it
// named. No worker has the zero PeerID, so that selects nothing a worker sends.
func (s Selector) From(peer PeerID) Selector {
	s.source, s.sourceMask = peer.id, allBits
	return s
}

// Tag returns the tag that s wants, and the mask of the bits that must agree.
func (s Selector) Tag() (tag, mask uint64) { return s.tag, s.mask }

// Source returns the peer that s is narrowed to, if it is.
func (s Selector) Source() (PeerID, bool) { return PeerID{s.source}, s.sourceMask != 0 }

// Matches reports whether s selects a message with this source and tag.
func (s Selector) Matches(source PeerID, tag uint64) bool {
	return (tag&s.mask^s.tag)|(source.id&s.sourceMask^s.source) == 0
}

// String describes s, as in "tag 7 from any peer".
func (s Selector) String() string {
	source := "any peer"
	if peer, ok := s.Source(); ok {
		source = "peer " + peer.String()
	}
	switch s.mask {
	case 0:
		return "any tag from " + source
	case allBits:
		return fmt.Sprintf("tag %d from %s", s.tag, source)
	default:
		return fmt.Sprintf("tag %#x under mask %#x from %s", s.tag, s.mask, source)
	}
}

// A class is the part of a selector that says which bits count.
type class struct{ mask, sourceMask uint64 }

func (s Selector) class() class { return class{s.mask, s.sourceMask} }
