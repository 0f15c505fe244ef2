package collectives_test

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/collectives"
)

// Any all-gather will do. With an MPI library, the function would call
// MPI_Allgather(src, len(src), MPI_BYTE, dst, len(src), MPI_BYTE, comm). Here
// another communicator stands in for that.
func ExampleJoinAllGather() {
	spmd(3, func(ctx context.Context, mpi *collectives.Comm) error {
		c, err := collectives.JoinAllGather(ctx, mpi.Rank(), mpi.Size(), func(ctx context.Context, dst, src []byte) error {
			return collectives.AllGather(ctx, mpi, dst, src)
		})
		if err != nil {
			return err
		}
		sum := []int{c.Rank() + 1}
		if err := collectives.AllReduce(ctx, c, sum, sum, collectives.Sum); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(sum)
		}
		return c.Close(ctx)
	})
	// Output: [6]
}
