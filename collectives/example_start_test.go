package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/tagwire/tagwire/collectives"
)

// Each rank sends its number to the next. Under "tagwire run -n 4" there are four ranks;
// run by itself, the program is a job of one.
func Example() {
	ctx := context.Background()
	c, err := collectives.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	next, previous := (c.Rank()+1)%c.Size(), (c.Rank()+c.Size()-1)%c.Size()
	heard := make([]int, 1)
	_, err = collectives.SendRecv(ctx, c, []int{c.Rank()}, next, 0, heard, previous, 0)
	err = errors.Join(err, c.Close(ctx))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("rank %d of %d heard from rank %d\n", c.Rank(), c.Size(), heard[0])
	// Output: rank 0 of 1 heard from rank 0
}

// With no launcher, one process makes an ID and passes it to the rest, as in NCCL.
// Goroutines stand in for them here.
func ExampleJoin() {
	ctx := context.Background()
	id, err := collectives.NewUniqueID(ctx, collectives.WithListen("127.0.0.1:0"))
	if err != nil {
		log.Fatal(err)
	}
	sums := make([]int, 3)
	var wg sync.WaitGroup
	for rank := range sums {
		wg.Go(func() {
			c, err := collectives.Join(ctx, id, rank, len(sums))
			if err != nil {
				log.Fatal(err)
			}
			err = collectives.AllReduce(ctx, c, sums[rank:rank+1], []int{rank}, collectives.Sum)
			err = errors.Join(err, c.Close(ctx))
			if err != nil {
				log.Fatal(err)
			}
		})
	}
	wg.Wait()
	fmt.Println(sums)
	// Output: [3 3 3]
}
