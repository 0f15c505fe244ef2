package cuda_test

import (
	"context"
	"log"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/cuda"
)

// Each rank puts its values on a GPU, and all get the sums there.
func Example() {
	ctx := context.Background()
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	comm, err := collectives.Init(ctx)
	check(err)
	devices, err := cuda.Devices()
	check(err)

	values := []float32{1, 2, 3}
	onGPU, err := cuda.Alloc[float32](devices[comm.Rank()%len(devices)], len(values))
	check(err)
	check(onGPU.CopyFrom(ctx, values))
	_, err = comm.IAllReduce(onGPU.Buffer(), onGPU.Buffer(), collectives.Sum).Wait(ctx)
	check(err)
	check(onGPU.CopyTo(ctx, values))

	check(onGPU.Free())
	check(comm.Close(ctx))
}
