package main

import (
	"context"
	"errors"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// group drives every rank from one goroutine. A blocking call would wait for ranks
// that have not been started, so it starts them all and then waits for them all.
func group(ctx context.Context, size int) (err error) {
	comms, err := collectives.Local(ctx, size)
	if err != nil {
		return err
	}
	defer func() {
		for _, comm := range comms {
			err = errors.Join(err, comm.Close(ctx))
		}
	}()

	sums, reqs := make([]int, size), make([]collectives.Request, size)
	for rank, comm := range comms {
		sums[rank] = rank + 1
		sum := mem.Of(sums[rank : rank+1])
		reqs[rank] = comm.IAllReduce(sum, sum, collectives.Sum)
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		return err
	}
	for rank, comm := range comms {
		report(comm, sums[rank])
	}
	return nil
}
