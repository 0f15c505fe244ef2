package reduce

import "github.com/tagwire/tagwire/internal/device"

// A Queue is a device's queue that can also do what this package does, to the bit.
type Queue interface {
	device.Queue
	// Reduce is the [Kernel] for op and t, at any size.
	Reduce(op Op, t Type, dst, a, b device.Span) error
	// Divide is [Divide].
	Divide(t Type, data device.Span, n int) error
}
