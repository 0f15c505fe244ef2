// Training fits a small neural network by data-parallel gradient descent.
//
//	tagwire run -n 4 ./examples/training
//	go run ./examples/training -steps 1000
//	tagwire run -n 4 --replace 1 ./examples/training -kill 0
//	tagwire run -n 4 --keep-going ./examples/training -kill 0
//
// Every rank holds the whole network and a share of the samples. Each layer's
// gradient is a bucket: as soon as it is known, it starts on its way through an
// AllReduce, while the rank works on the layer below. All ranks get the same bits
// from a reduction, so their copies of the network never drift apart.
//
// When a rank dies, the others take in its replacement and hand it the weights. If
// none comes, they share out the samples again and carry on: see recovery.go.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

const (
	side     = 12          // the samples form a square grid
	patience = time.Minute // for ranks to start
)

// A trainer is one rank's part in the job.
type trainer struct {
	comm        *collectives.Comm
	network     []*layer
	done, steps int
	willCrash   bool // this rank kills itself halfway
}

func main() {
	log.SetFlags(0)
	steps := flag.Int("steps", 300, "the number of steps")
	victim := flag.Int("kill", collectives.NoRank, "a `rank` that kills itself halfway")
	flag.Parse()
	if *steps < 1 {
		log.Fatal("training: -steps must be 1 or more")
	}
	if err := run(context.Background(), *steps, *victim); err != nil {
		log.Fatal("training: ", err)
	}
}

func run(ctx context.Context, steps, victim int) error {
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	comm, err := collectives.Init(starting)
	if err != nil {
		return err
	}
	// Each rank draws its own weights, and then takes those of rank 0.
	random := rand.New(rand.NewPCG(1, uint64(comm.Rank())))
	network := []*layer{newLayer(2, 16, random), newLayer(16, 16, random), newLayer(16, 1, random)}
	t := &trainer{comm: comm, network: network, steps: steps, willCrash: comm.Rank() == victim && !comm.IsNewcomer()}
	if victim < collectives.NoRank || victim >= comm.Size() {
		err = fmt.Errorf("-kill must be a rank from 0 to %d", comm.Size()-1)
	} else {
		err = t.trainWithRecovery(ctx)
	}
	if err != nil {
		t.comm.Abort(err) // tells the other ranks why
		return err
	}
	fmt.Printf("rank %d has weights %08x\n", comm.Rank(), fingerprint(network))
	return t.comm.Close(ctx)
}

// train takes the steps that are left, unless a rank fails.
func (t *trainer) train(ctx context.Context) error {
	if err := t.catchUp(ctx); err != nil {
		return err
	}
	inputs, targets := samples(t.comm.Rank(), t.comm.Size())
	for t.done < t.steps {
		if t.willCrash && t.done == t.steps/2 {
			return crash()
		}
		loss, err := step(ctx, t.comm, t.network, inputs, targets)
		if err != nil {
			return err
		}
		t.done++
		if t.comm.Rank() == 0 && (t.done == 1 || t.done%100 == 0 || t.done == t.steps) {
			fmt.Printf("step %d: loss %.6f\n", t.done, loss)
		}
	}
	return t.comm.Barrier(ctx) // nobody leaves while another rank may need its state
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
