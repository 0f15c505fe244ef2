package main

import (
	"context"
	"errors"
	"sync"

	"github.com/tagwire/tagwire/collectives"
)

// goroutines gives each rank a goroutine, in which it can use the blocking calls.
func goroutines(ctx context.Context, size int) error {
	comms, err := collectives.Local(ctx, size)
	if err != nil {
		return err
	}
	errs := make([]error, size)
	var ranks sync.WaitGroup
	for rank, comm := range comms {
		ranks.Go(func() { errs[rank] = runRank(ctx, comm) })
	}
	ranks.Wait()
	return errors.Join(errs...)
}
