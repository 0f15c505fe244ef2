package mem

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/device"
)

// A Region is a run of memory on a device, which the host cannot address. Package
// tl/cuda makes them, and wraps them in buffers: programs have no need to.
type Region device.Span

// OfRegion returns a view of r as elements of type T, which must be free of pointers.
// [Buffer.Bytes] does not give such a buffer's memory, and [Concat] cannot join it.
// A region that has a length and no device stands for freed memory, and gives an error.
func OfRegion[T any](r Region) Buffer {
	d, size := descriptorOf((*T)(nil)), device.Span(r).Len()
	switch {
	case d.err != nil:
		return d.invalid(d.err)
	case device.Span(r).Device() == nil && size > 0:
		return d.invalid(fmt.Errorf("mem: these %d bytes of a device have been freed", size))
	case device.Span(r).Device() == nil:
		return Buffer{desc: d}
	case size%max(d.elemSize, 1) != 0 || d.elemSize == 0 && size > 0:
		return d.invalid(fmt.Errorf("mem: %d bytes on a device are not a whole number of elements of %v", size, d.elem))
	}
	return Buffer{size: size, shape: onDevice, desc: &descriptor{elem: d.elem, elemSize: d.elemSize, region: r}}
}

// Region returns the memory that b views, if that is on a device.
func (b Buffer) Region() (Region, bool) {
	if b.shape != onDevice {
		return Region{}, false
	}
	return b.desc.region, true
}
