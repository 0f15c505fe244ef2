// Command debuggee is a job of three ranks, whose last passes a place for a breakpoint between
// two barriers. With the argument "spin", that rank then loops until a debugger clears spinning.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

var spinning = slices.Contains(os.Args, "spin")

//go:noinline
func inspect(rank int) {
	fmt.Println("inspected rank", rank)
	for spinning {
		time.Sleep(time.Millisecond)
	}
}

func main() {
	ctx := context.Background()
	c, err := collectives.Init(ctx, collectives.WithSetting("liveness", "100ms"))
	check(err)
	if c.Rank() == 1 {
		fmt.Println("pid of rank 1:", os.Getpid())
	}
	check(c.Barrier(ctx))
	if c.Rank() == 2 {
		inspect(c.Rank())
	}
	check(c.Barrier(ctx))
	fmt.Printf("rank %d is done: %q\n", c.Rank(), os.Args[1:])
	check(c.Close(ctx))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
