package self_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/worker"
)

// Workers of one process choose this lane by themselves.
func Example() {
	ctx := context.Background()
	a, errA := worker.New()
	b, errB := worker.New()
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
	// Output: [self]
}
