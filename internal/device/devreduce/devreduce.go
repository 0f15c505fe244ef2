// Package devreduce describes the devices that can do what package reduce does.
package devreduce

import (
	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/device"
)

// A Device is a device whose queues implement [Queue].
type Device interface {
	device.Device
	// Prepare loads the kernel for op and t, so that a queue's first use of it does not
	// wait. A zero op means the division of t. Prepare may take seconds.
	Prepare(op reduce.Op, t reduce.Type) error
}

// A Queue is a device's queue that can also reduce. Its results have the same bits as
// those of package reduce.
type Queue interface {
	device.Queue
	// Reduce does the work of the [reduce.Kernel] for op and t.
	Reduce(op reduce.Op, t reduce.Type, dst, a, b device.Span) error
	// Divide does the work of [reduce.Divide].
	Divide(t reduce.Type, data device.Span, n int) error
}
