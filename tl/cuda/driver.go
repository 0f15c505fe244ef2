package cuda

import (
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/device/cuda/ipc"
	"github.com/tagwire/tagwire/tl"
)

func init() {
	tl.Register(tl.Driver{Name: "cuda", Priority: 120, Confidential: true, Open: open})
}

func open(config tl.Config) (tl.Lane, error) {
	if _, err := gpu.Devices(); err != nil {
		return nil, err
	}
	return ipc.NewLane(config), nil
}
