package fault

import (
	"fmt"
	"reflect"

	"github.com/tagwire/tagwire/tagmatch"
)

// An ImmediateError reports a message that a receive dropped for its immediate data.
type ImmediateError struct {
	Source    tagmatch.PeerID
	Tag       uint64
	Got, Want uint64
	Elem      reflect.Type // of the receive's buffer
}

func (e *ImmediateError) Error() string {
	return fmt.Sprintf("a message with immediate data %#x is dropped, since the receive wants %#x", e.Got, e.Want)
}
