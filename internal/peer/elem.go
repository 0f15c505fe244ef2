package peer

import (
	"fmt"
	"reflect"

	"github.com/tagwire/tagwire/tagmatch"
)

// An ElemError reports a message that was dropped because its stamp gives another
// element type than that of the receive's buffer.
type ElemError struct {
	Source tagmatch.PeerID
	Tag    uint64
	Sent   uint64 // the ElemID of the sender's buffer
	Want   reflect.Type
}

func (e *ElemError) Error() string {
	return fmt.Sprintf("peer %v sent a message with tag %d whose elements are not of type %v", e.Source, e.Tag, e.Want)
}

// elemsMatch compares the ElemIDs of a message and of a receive. Bytes, which have 0, match anything.
func elemsMatch(sent, want uint64) bool { return sent == 0 || sent == want || want == 0 }
