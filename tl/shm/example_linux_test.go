package shm_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/worker"
)

// Processes of one host choose this lane by themselves. These two workers share a
// process, so they have to ask for it.
func Example() {
	ctx := context.Background()
	a, errA := worker.New(worker.WithLanes("shm"))
	b, errB := worker.New(worker.WithLanes("shm"))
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
	// Output: [shm]
}
