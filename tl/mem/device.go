package mem

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/device"
)

// OnDevice reports whether b views the memory of a GPU, which the host cannot
// address. Package tl/cuda makes such buffers, and [Concat] cannot join them.
func (b Buffer) OnDevice() bool { return b.shape == onDevice }

func init() { device.Buffers = device.Bridge[Buffer]{Of: ofSpan, Span: Buffer.span} }

func ofSpan(s device.Span, like Buffer) Buffer {
	d, size := like.descriptor(), s.Len()
	switch {
	case d.err != nil:
		return d.invalid(d.err)
	case s.Device() == nil && size > 0:
		return d.invalid(fmt.Errorf("mem: these %d bytes of a device have been freed", size))
	case s.Device() == nil:
		return Buffer{desc: d}
	case size%max(d.elemSize, 1) != 0 || d.elemSize == 0 && size > 0:
		return d.invalid(fmt.Errorf("mem: %d bytes on a device are not a whole number of elements of %v", size, d.elem))
	}
	return Buffer{size: size, shape: onDevice, desc: &descriptor{elem: d.elem, elemSize: d.elemSize, elemID: d.elemID, span: s}}
}

func (b Buffer) span() device.Span {
	if b.shape != onDevice {
		return device.Span{}
	}
	return b.desc.span
}
