// Jacobi finds how heat spreads through a square plate whose top and left edges
// are kept warm.
//
//	tagwire run -n 4 ./examples/jacobi
//	go run ./examples/jacobi -size 64 -steps 500
//
// Each rank owns a block of the plate. In each step it swaps the edges of its
// block with its four neighbours, and replaces every cell by the mean of the four
// around it. The result is the same for any number of ranks, to the last bit.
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
	tagHalo = iota
	tagBlock
)

func main() {
	log.SetFlags(0)
	size := flag.Int("size", 96, "the cells along each side of the plate")
	steps := flag.Int("steps", 1000, "the number of steps")
	flag.Parse()
	if *size < 1 || *steps < 0 {
		log.Fatal("jacobi: -size must be 1 or more, and -steps 0 or more")
	}
	if err := run(context.Background(), *size, *steps); err != nil {
		log.Fatal("jacobi: ", err)
	}
}

func run(ctx context.Context, size, steps int) error {
	comm, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	if err := solve(ctx, comm, size, steps); err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

func solve(ctx context.Context, comm *collectives.Comm, size, steps int) error {
	g := newGrid(size, comm.Size())
	if comm.Rank() >= g.blocks() {
		return nil // the plate is too small to give every rank a block
	}
	b := newBlock(g, comm.Rank())
	for range steps {
		if err := b.exchange(ctx, comm); err != nil {
			return err
		}
		b.relax()
	}

	sent := comm.ISend(b.interior(), 0, tagBlock)
	if comm.Rank() != 0 {
		_, err := sent.Wait(ctx)
		return err
	}

	// Each block goes straight to its place in the whole plate.
	plate := make([]float64, size*size)
	reqs := []collectives.Request{sent}
	for rank := range g.blocks() {
		r := g.region(rank)
		place := mem.Strided(plate[r.top*size+r.left:], r.height, r.width, size)
		reqs = append(reqs, comm.IRecv(place, rank, tagBlock))
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		return err
	}
	var sum float64
	for _, cell := range plate {
		sum += cell
	}
	fmt.Printf("%d x %d plate after %d steps: mean temperature %v, centre %v\n",
		size, size, steps, sum/float64(len(plate)), plate[size/2*size+size/2])
	return nil
}
