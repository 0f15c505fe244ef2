// Pingpong bounces a counter between two workers, with no ranks and no launcher.
//
//	go run ./examples/pingpong
//	TAGWIRE_LANES=tcp go run ./examples/pingpong -rounds 1000
//
// Both workers are in this process, to keep the program short. Across processes
// or machines nothing changes, except that the address travels as text: see
// [worker.Address.MarshalText].
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

const (
	tagPing = iota
	tagPong
)

func main() {
	log.SetFlags(0)
	rounds := flag.Int("rounds", 10000, "the number of round trips")
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("pingpong: -rounds must be 1 or more")
	}
	if err := run(context.Background(), *rounds); err != nil {
		log.Fatal("pingpong: ", err)
	}
}

func run(ctx context.Context, rounds int) (err error) {
	// If one side fails, the context stops the other.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	server, err := worker.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close(ctx)) }()
	client, err := worker.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close(ctx)) }()

	served := make(chan error, 1)
	go func() {
		err := pong(ctx, server, rounds)
		if err != nil {
			cancel(err)
		}
		served <- err
	}()
	err = ping(ctx, client, server.Address(), rounds)
	if err != nil {
		cancel(err)
	}
	return errors.Join(err, <-served)
}

// ping connects to the server, and sends it the counter until the rounds are done.
func ping(ctx context.Context, w *worker.Worker, server worker.Address, rounds int) error {
	ep, err := w.Connect(ctx, server)
	if err != nil {
		return err
	}
	// A receive that names its peer fails if that peer does.
	reply := tagmatch.Tag(tagPong).From(ep.Peer())
	counter := make([]byte, 8)
	start := time.Now()
	for range rounds {
		increment(counter)
		if err := ep.Send(ctx, tagPing, counter); err != nil {
			return err
		}
		if _, err := w.Recv(ctx, counter, reply); err != nil {
			return err
		}
	}
	fmt.Printf("counted to %d on lane %s, %v a round trip\n",
		binary.LittleEndian.Uint64(counter), ep.Lanes()[0], time.Since(start)/time.Duration(rounds))
	return nil
}

// pong answers whoever sends a ping. It needs neither their address nor a call
// to Accept: the status of a message names its sender.
func pong(ctx context.Context, w *worker.Worker, rounds int) error {
	counter := make([]byte, 8)
	for range rounds {
		status, err := w.Recv(ctx, counter, tagmatch.Tag(tagPing))
		if err != nil {
			return err
		}
		ep, ok := w.Endpoint(status.Source)
		if !ok {
			return fmt.Errorf("peer %v left before its answer", status.Source)
		}
		increment(counter)
		if err := ep.Send(ctx, tagPong, counter); err != nil {
			return err
		}
	}
	return nil
}

func increment(counter []byte) {
	binary.LittleEndian.PutUint64(counter, binary.LittleEndian.Uint64(counter)+1)
}
