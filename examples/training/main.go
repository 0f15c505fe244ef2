// Training fits a small neural network by data-parallel gradient descent.
//
//	tagwire run -n 4 ./examples/training
//	go run ./examples/training -steps 1000
//
// Every rank holds the whole network and a share of the samples. Each layer's
// gradient is a bucket: as soon as it is known, it starts on its way through an
// AllReduce, while the rank works on the layer below. All ranks get the same bits
// from a reduction, so their copies of the network never drift apart.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

const side = 12 // the samples form a square grid

func main() {
	log.SetFlags(0)
	steps := flag.Int("steps", 300, "the number of steps")
	flag.Parse()
	if *steps < 1 {
		log.Fatal("training: -steps must be 1 or more")
	}
	if err := run(context.Background(), *steps); err != nil {
		log.Fatal("training: ", err)
	}
}

func run(ctx context.Context, steps int) error {
	comm, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	if err := train(ctx, comm, steps); err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

func train(ctx context.Context, comm *collectives.Comm, steps int) error {
	// Each rank draws its own weights, and then takes those of rank 0.
	random := rand.New(rand.NewPCG(1, uint64(comm.Rank())))
	network := []*layer{newLayer(2, 16, random), newLayer(16, 16, random), newLayer(16, 1, random)}
	for _, l := range network {
		if err := collectives.Broadcast(ctx, comm, l.weights, 0); err != nil {
			return err
		}
	}

	inputs, targets := samples(comm.Rank(), comm.Size())
	for i := 1; i <= steps; i++ {
		loss, err := step(ctx, comm, network, inputs, targets)
		if err != nil {
			return err
		}
		if comm.Rank() == 0 && (i == 1 || i%100 == 0 || i == steps) {
			fmt.Printf("step %d: loss %.6f\n", i, loss)
		}
	}
	fmt.Printf("rank %d has weights %08x\n", comm.Rank(), fingerprint(network))
	return nil
}

// step improves the network once, and returns its mean squared error before that.
func step(ctx context.Context, comm *collectives.Comm, network []*layer, inputs, targets []float32) (float32, error) {
	outputs := inputs
	for _, l := range network {
		outputs = l.forward(outputs)
	}

	// Shares may differ in size, so each rank divides by the number of all the
	// samples, and the reductions are sums.
	loss, slopes := []float32{0}, make([]float32, len(outputs))
	for i, output := range outputs {
		miss := output - targets[i]
		loss[0] += miss * miss / (side * side)
		slopes[i] = 2 * miss / (side * side)
	}

	// Collectives pair up in the order started, which is the same on every rank.
	reqs := []collectives.Request{comm.IAllReduce(mem.Of(loss), mem.Of(loss), collectives.Sum)}
	for _, l := range slices.Backward(network) {
		slopes = l.backward(slopes)
		bucket := mem.Of(l.gradient)
		reqs = append(reqs, comm.IAllReduce(bucket, bucket, collectives.Sum))
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		return 0, err
	}
	for _, l := range network {
		l.descend()
	}
	return loss[0], nil
}

// samples returns a rank's share of the points (x, y), and the value to learn for each.
func samples(rank, ranks int) (inputs, targets []float32) {
	for i := rank; i < side*side; i += ranks {
		x, y := 2*float64(i%side)/(side-1)-1, 2*float64(i/side)/(side-1)-1
		inputs = append(inputs, float32(x), float32(y))
		targets = append(targets, float32(0.8*y*math.Sin(2*x)))
	}
	return inputs, targets
}
