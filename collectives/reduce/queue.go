package reduce

import "github.com/tagwire/tagwire/internal/device"

// A Device is one whose queues are each a [Queue].
type Device interface {
	device.Device
	// Prepare readies the kernel for op and t, or with a zero op the division of t, so
	// that a queue's first use of it does not wait. That may take seconds.
	Prepare(op Op, t Type) error
}

// A Queue is a device's queue that can also do what this package does, to the bit.
type Queue interface {
	device.Queue
	// Reduce is the [Kernel] for op and t, at any size.
	Reduce(op Op, t Type, dst, a, b device.Span) error
	// Divide is [Divide].
	Divide(t Type, data device.Span, n int) error
}
