package collectives

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/internal/fault"
)

// cleanUpLimit is how long Local goes on closing workers after its context has ended.
const cleanUpLimit = 200 * time.Millisecond

// Local makes a job whose ranks are all in this process, and returns their
// communicators in order. Each must be closed. ctx bounds the call alone. If it ends
// when thousands of ranks have been made, they are freed in the background.
func Local(ctx context.Context, size int, opts ...Option) ([]*Comm, error) {
	c, err := configure(opts)
	if err = errors.Join(err, checkSize(size)); err != nil {
		return nil, err
	}
	return local(ctx, size, &c)
}

func local(ctx context.Context, size int, c *config) (comms []*Comm, err error) {
	c.oneHost = true
	var worlds []*world
	defer func() {
		if err != nil {
			abortAll(ctx, worlds, err)
		}
	}()

	var cards [][]byte
	for rank := range size {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("only %d of %d ranks have been made: %w", rank, size, fault.Ended(ctx))
		}
		w, err := newWorld(c)
		if err != nil {
			return nil, err
		}
		worlds, cards = append(worlds, w), append(cards, w.card)
	}
	comms = make([]*Comm, size)
	for rank, w := range worlds {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("only %d of %d ranks have been started: %w", rank, size, fault.Ended(ctx))
		}
		if comms[rank], err = w.start(rank, cards); err != nil {
			return nil, err
		}
	}
	for _, comm := range comms {
		if err := comm.awaitNeighbours(ctx); err != nil {
			return nil, err
		}
	}
	return comms, nil
}

// abortAll aborts the ranks of a job that has failed to start. That takes about as long as
// making them did, so it waits only until shortly after ctx has ended.
func abortAll(ctx context.Context, worlds []*world, cause error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, w := range worlds {
			w.abort(cause)
		}
	}()
	select {
	case <-done:
		return
	case <-ctx.Done():
	}
	select {
	case <-done:
	case <-time.After(cleanUpLimit):
	}
}
