package tcp_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/worker"
)

// Two workers use tcp under TLS, which needs no certificates.
func Example() {
	ctx := context.Background()
	options := []worker.Option{
		worker.WithLanes("tcp"),
		worker.WithListen("127.0.0.1:0"),
		worker.WithSetting("TAGWIRE_ENCRYPT", "on"),
	}
	a, errA := worker.New(options...)
	b, errB := worker.New(options...)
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
	// Output: [tcp]
}
