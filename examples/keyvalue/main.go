// Keyvalue is a key-value service, built on calls, whose clients come, go and time out.
//
//	go run ./examples/keyvalue
//
// The server and its clients are in this process, to keep the program short. Across processes or
// machines nothing changes, except that the address travels as text.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal("keyvalue: ", err)
	}
}

func run(ctx context.Context) (err error) {
	server, err := worker.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close(ctx)) }()
	if err := serve(server); err != nil {
		return err
	}

	// One client drops its connection, and one times out. Neither holds up the others.
	clients := []func(context.Context, *endpoint.Endpoint) error{vanish, giveUp, write, read}
	errs := make([]error, len(clients))
	var running sync.WaitGroup
	for i, client := range clients {
		running.Go(func() { errs[i] = connect(ctx, server.Address(), client) })
	}
	running.Wait()
	return errors.Join(errs...)
}

// connect runs a client on a worker of its own.
func connect(ctx context.Context, server worker.Address, client func(context.Context, *endpoint.Endpoint) error) error {
	w, err := worker.New(worker.WithDialOnly())
	if err != nil {
		return err
	}
	ep, err := w.Connect(ctx, server)
	if err == nil {
		err = client(ctx, ep)
	}
	return errors.Join(err, w.Close(ctx))
}

func write(ctx context.Context, ep *endpoint.Endpoint) error {
	_, err := ep.Call(ctx, idPut, []byte("colour"), []byte("blue"), nil)
	return err
}

func read(ctx context.Context, ep *endpoint.Endpoint) error {
	value := make([]byte, 100)
	status, err := ep.Call(ctx, idWait, []byte("colour"), nil, value)
	if err != nil {
		return err
	}
	fmt.Printf("colour is %s\n", value[:status.Len])

	var failure *endpoint.HandlerError
	if _, err = ep.Call(ctx, idGet, []byte("shape"), nil, value); errors.As(err, &failure) {
		fmt.Println("shape:", failure.Text)
		return nil
	}
	return err
}

// giveUp waits for a key that nobody sets. Each time that it gives up, so does the handler.
func giveUp(ctx context.Context, ep *endpoint.Endpoint) error {
	const tries = 16
	for range tries {
		ctx, cancel := context.WithTimeout(ctx, 5*time.Millisecond)
		_, err := ep.Call(ctx, idWait, []byte("never"), nil, nil)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("a wait did not time out: %w", err)
		}
	}
	fmt.Println("gave up", tries, "times")
	return nil
}

// vanish drops its connection with a call under way.
func vanish(_ context.Context, ep *endpoint.Endpoint) error {
	ep.ICall(idWait, []byte("never"), mem.Buffer{}, mem.Buffer{})
	ep.Abort()
	return nil
}
