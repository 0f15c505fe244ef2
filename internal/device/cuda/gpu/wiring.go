package gpu

import (
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/nvml"
)

// Wiring implements [device.Device].
func (d *Device) Wiring() device.Wiring {
	topology, _ := nvml.Topology() // What NVML does not tell is unknown.
	return topology.Wiring(d.uuid)
}
