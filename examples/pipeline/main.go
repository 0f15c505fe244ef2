// Pipeline passes batches of numbers through a chain of stages, one on each rank.
//
//	tagwire run -n 4 ./examples/pipeline
//
// At each tick a rank hands on the batch that it has finished and takes in the
// next, with one BatchSendRecv. Every rank lists its sends first, which with
// blocking calls would make each wait for the whole chain after it.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

const (
	batchLen = 50_000
	tag      = 0
)

// A batch travels as two blocks. They share a tag, and keep their order.
type batch struct {
	number []int // one element
	values []uint32
}

func newBatch() batch { return batch{make([]int, 1), make([]uint32, batchLen)} }

func main() {
	log.SetFlags(0)
	batches := flag.Int("batches", 8, "the number of batches")
	flag.Parse()
	if *batches < 0 {
		log.Fatal("pipeline: -batches must be 0 or more")
	}
	if err := run(context.Background(), *batches); err != nil {
		log.Fatal("pipeline: ", err)
	}
}

func run(ctx context.Context, batches int) error {
	comm, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	if err := stage(ctx, comm, batches); err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

func stage(ctx context.Context, comm *collectives.Comm, batches int) error {
	rank := comm.Rank()
	first, last := rank == 0, rank == comm.Size()-1
	finished, next := newBatch(), newBatch()
	for tick := 0; ; tick++ {
		// At the ends of the chain, and of the work, NoRank stands in for a neighbour.
		from, to := rank-1, rank+1
		if first || tick == batches {
			from = collectives.NoRank
		}
		if last || tick == 0 {
			to = collectives.NoRank
		}
		err := collectives.BatchSendRecv(ctx, comm,
			collectives.SendTo(mem.Of(finished.number), to, tag),
			collectives.SendTo(mem.Of(finished.values), to, tag),
			collectives.RecvFrom(mem.Of(next.number), from, tag),
			collectives.RecvFrom(mem.Of(next.values), from, tag))
		if err != nil || tick == batches {
			return err
		}

		if first {
			next.produce(tick)
		}
		next.transform(rank)
		if last {
			fmt.Printf("batch %d: sum %d\n", next.number[0], next.sum())
		}
		finished, next = next, finished
	}
}

func (b batch) produce(number int) {
	b.number[0] = number
	for i := range b.values {
		b.values[i] = uint32(number*batchLen + i)
	}
}

// transform stands for a stage's work. The order of the stages matters.
func (b batch) transform(stage int) {
	for i, v := range b.values {
		b.values[i] = 3*v + uint32(stage)
	}
}

func (b batch) sum() (sum uint32) {
	for _, v := range b.values {
		sum += v
	}
	return sum
}
