// Taskfarm finds the primes below a limit, by handing ranges of numbers to
// whichever rank is free.
//
//	tagwire run -n 4 ./examples/taskfarm
//	go run ./examples/taskfarm -limit 1000
//
// Rank 0 manages the others. It knows neither who will answer next nor how many
// primes the answer holds, so it receives from any source, into a new slice.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"

	"github.com/tagwire/tagwire/collectives"
)

const manager = 0 // its rank

const (
	tagTask = iota
	tagStop
	tagResult
)

func main() {
	log.SetFlags(0)
	limit := flag.Int64("limit", 1_000_000, "find the primes below this")
	span := flag.Int64("span", 10_000, "the numbers in one task")
	flag.Parse()
	if *span < 1 {
		log.Fatal("taskfarm: -span must be 1 or more")
	}
	if err := run(context.Background(), *limit, *span); err != nil {
		log.Fatal("taskfarm: ", err)
	}
}

func run(ctx context.Context, limit, span int64) error {
	comm, err := collectives.Init(ctx)
	if err != nil {
		return err
	}
	if comm.Rank() == manager {
		err = manage(ctx, comm, split(limit, span))
	} else {
		err = work(ctx, comm)
	}
	if err != nil {
		comm.Abort(err) // tells the other ranks why
		return err
	}
	return comm.Close(ctx)
}

// manage hands out the tasks, and prints a summary of the results.
func manage(ctx context.Context, comm *collectives.Comm, tasks []task) error {
	results := make([][]int64, len(tasks))
	if comm.Size() == 1 {
		for i, t := range tasks {
			results[i] = t.primes()
		}
	} else if err := farmOut(ctx, comm, tasks, results); err != nil {
		return err
	}
	fmt.Println(summary(slices.Concat(results...)))
	return nil
}

// farmOut keeps the other ranks busy until every task has its result.
func farmOut(ctx context.Context, comm *collectives.Comm, tasks []task, results [][]int64) error {
	next := 0
	doing := make(map[int]int) // the task of each busy rank
	assign := func(rank int) error {
		if next == len(tasks) {
			delete(doing, rank)
			return collectives.Send[task](ctx, comm, nil, rank, tagStop)
		}
		doing[rank] = next
		next++
		return collectives.Send(ctx, comm, tasks[next-1:next], rank, tagTask)
	}

	for rank := 1; rank < comm.Size(); rank++ {
		if err := assign(rank); err != nil {
			return err
		}
	}
	for len(doing) > 0 {
		primes, status, err := collectives.RecvNew[int64](ctx, comm, collectives.AnySource, tagResult)
		if err != nil {
			return err
		}
		results[doing[status.Source]] = primes
		if err := assign(status.Source); err != nil {
			return err
		}
	}
	return nil
}

// work does tasks until the manager says to stop.
func work(ctx context.Context, comm *collectives.Comm) error {
	inbox := make([]task, 1)
	for {
		status, err := collectives.Recv(ctx, comm, inbox, manager, collectives.AnyTag)
		if err != nil || status.Tag == tagStop {
			return err
		}
		if err := collectives.Send(ctx, comm, inbox[0].primes(), manager, tagResult); err != nil {
			return err
		}
	}
}
