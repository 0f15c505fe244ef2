package devbuf

import (
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/tl/mem"
)

var bridge = device.Buffers.(device.Bridge[mem.Buffer])

// Of returns a view of s as elements of type T, which must be free of pointers. A span
// that has a length and no device stands for freed memory, and gives an error.
func Of[T any](s device.Span) mem.Buffer { return bridge.Of(s, mem.Of[T](nil)) }

// Span returns the memory that b views, which is the zero Span unless b is on a device.
// A host buffer costs no call.
func Span(b mem.Buffer) (s device.Span) {
	if b.OnDevice() {
		s = bridge.Span(b)
	}
	return s
}
