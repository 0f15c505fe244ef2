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

const tagBlock = 0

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
	if err := solveOnGrid(ctx, comm, size, steps); err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

func solveOnGrid(ctx context.Context, comm *collectives.Comm, size, steps int) error {
	dims, err := collectives.GridDims(comm.Size(), 0, 0)
	if err != nil {
		return err
	}
	grid, err := comm.Grid(ctx, []int{min(dims[0], size), min(dims[1], size)}, nil)
	if err != nil || grid.Comm == nil { // a small plate has no block for some ranks
		return err
	}
	if err := solve(ctx, grid, size, steps); err != nil {
		grid.Abort(err)
		return err
	}
	return grid.Close(ctx)
}

func solve(ctx context.Context, grid collectives.Grid, size, steps int) error {
	b, err := newBlock(regionAt(grid.Coords(), grid.Dims(), size))
	if err != nil {
		return err
	}
	for range steps {
		if err := grid.Exchange(ctx, b.faces); err != nil {
			return err
		}
		b.relax()
	}

	sent := grid.ISend(b.interior(), 0, tagBlock)
	if grid.Rank() != 0 {
		_, err := sent.Wait(ctx)
		return err
	}

	// Each block goes straight to its place in the whole plate.
	plate := make([]float64, size*size)
	reqs := []collectives.Request{sent}
	for rank := range grid.Size() {
		coords, err := grid.CoordsOf(rank)
		if err != nil {
			return err
		}
		r := regionAt(coords, grid.Dims(), size)
		place := mem.Strided(plate[r.top*size+r.left:], r.height, r.width, size)
		reqs = append(reqs, grid.IRecv(place, rank, tagBlock))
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
