package rdma_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	_ "github.com/tagwire/tagwire/tl/rdma"
	"github.com/tagwire/tagwire/worker"
)

// This needs an RDMA device. Naming the lane makes it an error to have none, where a
// worker would otherwise fall back to tcp.
func Example() {
	ctx := context.Background()
	a, errA := worker.New(worker.WithLanes("rdma"))
	b, errB := worker.New(worker.WithLanes("rdma"))
	if err := errors.Join(errA, errB); err != nil {
		log.Fatal(err)
	}
	ep, err := a.Connect(ctx, b.Address())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(ep.Lanes())
	if err := errors.Join(a.Close(ctx), b.Close(ctx)); err != nil {
		log.Fatal(err)
	}
}
