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
	err = errors.Join(err, checkSize(size))
	if err != nil {
		return nil, err
	}
	return local(ctx, size, &c)
}

func local(ctx context.Context, size int, c *config) (comms []*Comm, err error) {
	c.oneHost = true
	var jobs []*job
	defer func() {
		if err != nil {
			abortAll(ctx, jobs, err)
		}
	}()

	var payloads [][]byte
	for rank := range size {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("only %d of %d ranks have been made: %w", rank, size, fault.Ended(ctx))
		}
		j, err := newJob(c, new(launcher))
		if err != nil {
			return nil, err
		}
		jobs, payloads = append(jobs, j), append(payloads, j.payload)
	}
	comms = make([]*Comm, size)
	for rank, j := range jobs {
		if ctx.Err() != nil {
			return nil, fmt.Errorf("only %d of %d ranks have been started: %w", rank, size, fault.Ended(ctx))
		}
		comms[rank], err = j.start(rank, payloads)
		if err != nil {
			return nil, err
		}
	}
	for _, comm := range comms {
		if err := comm.job.awaitNeighbours(ctx, comm); err != nil {
			return nil, err
		}
	}
	return comms, nil
}

// abortAll aborts the ranks of a job that has failed to start. That takes about as long as
// making them did, so it waits only until shortly after ctx has ended.
func abortAll(ctx context.Context, jobs []*job, cause error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, j := range jobs {
			j.abort(cause)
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
