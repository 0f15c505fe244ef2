package cuda

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
)

// A Device is a GPU. Two values are equal if they are the same GPU. The zero Device is none.
type Device struct{ gpu *gpu.Device }

// Devices returns the GPUs that this process can see, by ordinal. There is at least one,
// or else the error says why not.
func Devices() ([]Device, error) {
	all, err := gpu.Devices()
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	devices := make([]Device, len(all))
	for i, d := range all {
		devices[i] = Device{d}
	}
	return devices, nil
}

// Ordinal returns the number by which CUDA libraries know d in this process, or -1 for the
// zero Device. It depends on CUDA_VISIBLE_DEVICES.
func (d Device) Ordinal() int {
	if d.gpu == nil {
		return -1
	}
	return d.gpu.Ordinal()
}

// UUID returns the name that d has in every process, in routes and in NVIDIA's tools.
func (d Device) UUID() string {
	if d.gpu == nil {
		return ""
	}
	return d.gpu.UUID().String()
}

// String gives d's ordinal and model.
func (d Device) String() string {
	if d.gpu == nil {
		return "no GPU"
	}
	return fmt.Sprintf("%v (%s)", d.gpu, d.gpu.Name())
}
