package gpu

import (
	"errors"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/driver"
)

// ErrNotExportable is the error for memory that CUDA IPC does not cover.
var ErrNotExportable = errors.New("managed, pool and virtual memory cannot be shared by CUDA IPC")

// Export returns the handle of an allocation on d. See [Device.Hold] for keeping it.
func (d *Device) Export(a driver.Allocation) (driver.Handle, error) {
	if !a.Exportable {
		return driver.Handle{}, ErrNotExportable
	}
	return query(d, func() (driver.Handle, error) { return driver.Export(a.Base) })
}

// Map opens another process's allocation, which is on d or on a device that d can access. The
// span covers all of it, with the size that the driver reports, not the peer. It counts as d's
// memory, since d's queues can reach it.
func (d *Device) Map(h driver.Handle) (device.Span, error) {
	return query(d, func() (device.Span, error) {
		address, err := driver.Open(h)
		if err != nil {
			return device.Span{}, err
		}
		base, size, err := driver.AddressRange(address)
		if err != nil {
			return device.Span{}, errors.Join(err, driver.Close(address))
		}
		return device.NewSpan(d, address, size-int(address-base), device.NoStream), nil
	})
}

// Unmap closes what [Device.Map] returned. No queued work may still use it.
func (d *Device) Unmap(s device.Span) error {
	return d.do(func() error { return driver.Close(s.Address()) })
}
