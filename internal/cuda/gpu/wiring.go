package gpu

import "github.com/tagwire/tagwire/internal/device"

// Wiring implements [device.Device].
func (d *Device) Wiring() device.Wiring { return device.Wiring{} }
