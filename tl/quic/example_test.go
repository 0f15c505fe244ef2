package quic_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	_ "github.com/tagwire/tagwire/tl/quic"
	"github.com/tagwire/tagwire/worker"
)

// The lane ranks below tcp, so a program that wants it leaves that one out.
func Example() {
	ctx := context.Background()
	options := []worker.Option{
		worker.WithLanes("quic"),
		worker.WithListen("127.0.0.1:0"),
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
	// Output: [quic]
}
