package forward

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
)

// visible returns a GPU, or nil if it is hidden from this process.
func visible(uuid device.UUID) device.Device {
	if d, ok := gpu.Find(uuid); ok {
		return d
	}
	return nil
}

// shared reports whether peer access covers s. It does not cover managed, pool or virtual
// memory, which are the kinds that cannot be exported either.
func shared(s device.Span) bool {
	a, err := gpu.Inspect(s)
	return err == nil && a.Exportable
}

// connect gives a middle GPU access to another's memory. Without that a copy between
// them still works, but crosses PCIe.
func connect(middle, other device.Device) error {
	if middle == other {
		return nil
	}
	a, foundA := gpu.Find(middle.UUID())
	b, foundB := gpu.Find(other.UUID())
	if !foundA || !foundB {
		return fmt.Errorf("%v or %v is hidden from this process", middle.UUID(), other.UUID())
	}
	return a.EnablePeer(b)
}
