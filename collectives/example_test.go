package collectives_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// spmd runs program on a goroutine for each rank of a job in this process. With a
// process for each rank, each would call [collectives.Init] instead.
func spmd(size int, program func(ctx context.Context, c *collectives.Comm) error) {
	ctx := context.Background()
	comms, err := collectives.Local(ctx, size)
	if err != nil {
		log.Fatal(err)
	}
	var wg sync.WaitGroup
	for _, c := range comms {
		wg.Go(func() {
			if err := program(ctx, c); err != nil {
				log.Fatal(err)
			}
			if err := c.Close(ctx); err != nil {
				log.Fatal(err)
			}
		})
	}
	wg.Wait()
}

func ExampleAllReduce() {
	spmd(4, func(ctx context.Context, c *collectives.Comm) error {
		gradient := []float32{float32(c.Rank()), 10}
		if err := collectives.AllReduce(ctx, c, gradient, gradient, collectives.Avg); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(gradient)
		}
		return nil
	})
	// Output: [1.5 10]
}

func ExampleNewOp() {
	firstNonzero := collectives.NewOp("first nonzero", false, func(dst, a, b []int) {
		for i := range dst {
			if a[i] != 0 {
				dst[i] = a[i]
			} else {
				dst[i] = b[i]
			}
		}
	})
	spmd(3, func(ctx context.Context, c *collectives.Comm) error {
		found := [][]int{{0, 0, 1}, {0, 2, 2}, {3, 3, 3}}[c.Rank()]
		if err := collectives.Reduce(ctx, c, found, found, firstNonzero, 0); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println(found)
		}
		return nil
	})
	// Output: [3 2 1]
}

func ExampleLoc() {
	spmd(3, func(ctx context.Context, c *collectives.Comm) error {
		residual := []float64{0.5, 0.125, 0.125}[c.Rank()]
		best := []collectives.Loc[float64]{{Value: residual, Index: c.Rank()}}
		if err := collectives.AllReduce(ctx, c, best, best, collectives.MinLoc); err != nil {
			return err
		}
		if c.Rank() == 0 {
			fmt.Println("rank", best[0].Index, "has", best[0].Value)
		}
		return nil
	})
	// Output: rank 1 has 0.125
}

func ExampleBatchSendRecv() {
	spmd(3, func(ctx context.Context, c *collectives.Comm) error {
		left, right := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
		row := []int{0, 10 * c.Rank(), 0} // a cell between copies of its neighbours
		err := collectives.BatchSendRecv(ctx, c,
			collectives.SendTo(mem.Of(row[1:2]), left, 0),
			collectives.SendTo(mem.Of(row[1:2]), right, 0),
			collectives.RecvFrom(mem.Of(row[:1]), left, 0),
			collectives.RecvFrom(mem.Of(row[2:]), right, 0))
		if err != nil {
			return err
		}
		fmt.Println(row)
		return nil
	})
	// Unordered output:
	// [20 0 10]
	// [0 10 20]
	// [10 20 0]
}

func ExampleComm_Split() {
	spmd(6, func(ctx context.Context, c *collectives.Comm) error {
		row, err := c.Split(ctx, c.Rank()/3, 0)
		if err != nil {
			return err
		}
		members := make([]int, row.Size())
		if err := collectives.Gather(ctx, row, members, []int{c.Rank()}, 0); err != nil {
			return err
		}
		if row.Rank() == 0 {
			fmt.Println(members)
		}
		return row.Close(ctx)
	})
	// Unordered output:
	// [0 1 2]
	// [3 4 5]
}

// One goroutine drives every rank.
func ExampleWaitAll() {
	ctx := context.Background()
	comms, err := collectives.Local(ctx, 3)
	if err != nil {
		log.Fatal(err)
	}
	values := [][]int{{1}, {2}, {3}}
	var reqs []collectives.Request
	for rank, c := range comms {
		buf := mem.Of(values[rank])
		reqs = append(reqs, c.IScan(buf, buf, collectives.Sum))
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)

	for _, c := range comms {
		if err := c.Close(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output: [[1] [3] [6]]
}
