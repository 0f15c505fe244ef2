package worker_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// must keeps the examples short. A real program handles its errors.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A client sends a request, and the server answers whoever sent it.
func Example() {
	ctx := context.Background()
	server, client := must(worker.New()), must(worker.New())

	toServer := must(client.Connect(ctx, server.Address()))
	check(toServer.Send(ctx, 1, []byte("ping")))

	buf := make([]byte, 64)
	status := must(server.Recv(ctx, buf, tagmatch.Any()))
	fmt.Printf("server got %s with tag %d\n", buf[:status.Len], status.Tag)
	if toClient, ok := server.Endpoint(status.Source); ok {
		check(toClient.Send(ctx, 2, []byte("pong")))
	}

	status = must(client.Recv(ctx, buf, tagmatch.Tag(2).From(toServer.Peer())))
	fmt.Printf("client got %s\n", buf[:status.Len])

	check(client.Close(ctx))
	check(server.Close(ctx))
	// Output:
	// server got ping with tag 1
	// client got pong
}

// An address reaches another process as text, by any means that keeps a secret.
func ExampleAddress() {
	ctx := context.Background()
	server, client := must(worker.New()), must(worker.New())
	text := must(server.Address().MarshalText())

	var address worker.Address
	check(address.UnmarshalText(text))
	ep := must(client.Connect(ctx, address))
	fmt.Println(ep.Peer() == server.Address().Peer())

	check(client.Close(ctx))
	check(server.Close(ctx))
	// Output: true
}

// Workers that share a secret need only a host and port.
func ExampleWorker_Dial() {
	ctx := context.Background()
	secret := worker.WithSecret([]byte("from a file or a vault"))
	server := must(worker.New(secret, worker.WithListen("127.0.0.1:0")))
	client := must(worker.New(secret))

	toServer := must(client.Dial(ctx, server.ListenAddr().String()))
	toClient := must(server.Accept(ctx))
	fmt.Println(toServer.Peer() == server.Address().Peer(), toClient.Peer() == client.Address().Peer())

	check(client.Close(ctx))
	check(server.Close(ctx))
	// Output: true true
}

// Probe receives a message whose length is not known beforehand.
func ExampleWorker_Probe() {
	ctx := context.Background()
	receiver, sender := must(worker.New()), must(worker.New())
	sent := must(sender.Open(receiver.Address())).ISend(1, make([]byte, 1_000_000))

	message := must(receiver.Probe(ctx, tagmatch.Any()))
	status := must(message.Recv(ctx, make([]byte, message.Len)))
	fmt.Println(status.Len, "bytes")

	must(sent.Wait(ctx))
	check(sender.Close(ctx))
	check(receiver.Close(ctx))
	// Output: 1000000 bytes
}

// What a worker sent before it closed can still be received. After that, a
// receive that names it fails.
func ExampleWorker_Close() {
	ctx := context.Background()
	receiver, sender := must(worker.New()), must(worker.New())
	ep := must(sender.Connect(ctx, receiver.Address()))
	ep.ISend(1, []byte("one"))
	ep.ISend(1, []byte("two"))
	check(sender.Close(ctx))

	buf := make([]byte, 64)
	for {
		status, err := receiver.Recv(ctx, buf, tagmatch.Any().From(sender.Address().Peer()))
		if errors.Is(err, endpoint.ErrPeerClosed) {
			break
		}
		check(err)
		fmt.Printf("%s\n", buf[:status.Len])
	}
	check(receiver.Close(ctx))
	// Output:
	// one
	// two
}
