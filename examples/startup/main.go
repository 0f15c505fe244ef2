// Startup shows three ways to make a communicator without a launcher. In each,
// the ranks add up the numbers from 1 to their count.
//
// One goroutine drives all the ranks (group.go):
//
//	go run ./examples/startup -style group -size 4
//
// Each rank has a goroutine (goroutines.go):
//
//	go run ./examples/startup -style goroutines -size 4
//
// Each rank has a process, and they meet through a file (process.go):
//
//	go run ./examples/startup -style process -size 2 -rank 0 -id job.id &
//	go run ./examples/startup -style process -size 2 -rank 1 -id job.id
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/tagwire/tagwire/collectives"
)

func main() {
	log.SetFlags(0)
	style := flag.String("style", "group", "group, goroutines or process")
	size := flag.Int("size", 4, "the number of ranks")
	rank := flag.Int("rank", 0, "this process's rank, in the process style")
	path := flag.String("id", "job.id", "a file that does not exist yet, in the process style")
	listen := flag.String("listen", "127.0.0.1:0", "where rank 0 meets the others, in the process style")
	flag.Parse()

	// If a rank never comes, the error names it.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	var err error
	switch *style {
	case "group":
		err = group(ctx, *size)
	case "goroutines":
		err = goroutines(ctx, *size)
	case "process":
		err = process(ctx, *rank, *size, *path, *listen)
	default:
		err = fmt.Errorf("unknown style %q: want group, goroutines or process", *style)
	}
	cancel()
	if err != nil {
		log.Fatal("startup: ", err)
	}
}

// runRank does one rank's work with blocking calls, and closes its communicator.
func runRank(ctx context.Context, comm *collectives.Comm) error {
	sum := []int{comm.Rank() + 1}
	if err := collectives.AllReduce(ctx, comm, sum, sum, collectives.Sum); err != nil {
		comm.Abort(err)
		return err
	}
	report(comm, sum[0])
	return comm.Close(ctx)
}

func report(comm *collectives.Comm, sum int) {
	fmt.Printf("rank %d of %d: sum %d\n", comm.Rank(), comm.Size(), sum)
}
