package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// check keeps the examples short. A real program handles its errors.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// loop returns a worker and its endpoint to itself.
func loop(ctx context.Context) (*worker.Worker, *endpoint.Endpoint) {
	w, err := worker.New(worker.WithLanes("self"))
	check(err)
	ep, err := w.Connect(ctx, w.Address())
	check(err)
	return w, ep
}

// Tags, not the order of the calls, decide which receive gets which message.
func ExampleWaitAll() {
	ctx := context.Background()
	w, ep := loop(ctx)

	one, two := make([]byte, 3), make([]byte, 3)
	check(endpoint.WaitAll(ctx,
		w.IRecv(one, tagmatch.Tag(1)),
		w.IRecv(two, tagmatch.Tag(2)),
		ep.ISend(2, []byte("two")),
		ep.ISend(1, []byte("one")),
	))
	fmt.Printf("%s %s\n", one, two)
	check(w.Close(ctx))
	// Output: one two
}

func ExampleEndpoint_ISendSync() {
	ctx := context.Background()
	w, ep := loop(ctx)

	send := ep.ISendSync(1, mem.Of([]byte("hello")))
	fmt.Println("complete before a receive:", send.Test())
	_, err := w.Recv(ctx, make([]byte, 5), tagmatch.Tag(1))
	check(err)
	_, err = send.Wait(ctx)
	fmt.Println("error after one:", err)
	check(w.Close(ctx))
	// Output:
	// complete before a receive: false
	// error after one: <nil>
}

func ExampleRequest_Cancel() {
	ctx := context.Background()
	w, _ := loop(ctx)

	receive := w.IRecv(make([]byte, 8), tagmatch.Tag(1))
	receive.Cancel()
	_, err := receive.Wait(ctx)
	fmt.Println(errors.Is(err, context.Canceled))
	check(w.Close(ctx))
	// Output: true
}

func ExampleTruncatedError() {
	ctx := context.Background()
	w, ep := loop(ctx)

	send := ep.ISend(1, []byte("a long story"))
	buf := make([]byte, 6)
	_, err := w.Recv(ctx, buf, tagmatch.Any())
	if cut, ok := errors.AsType[*endpoint.TruncatedError](err); ok {
		fmt.Printf("%q is %d of %d bytes\n", buf, cut.Capacity, cut.Len)
	}
	check(endpoint.WaitAll(ctx, send))
	check(w.Close(ctx))
	// Output: "a long" is 6 of 12 bytes
}
