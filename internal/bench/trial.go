package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/collectives"
)

// A trial is one rank's part in a test at one size.
type trial struct {
	comm    *collectives.Comm
	rank    int
	size    int
	memory  Memory
	out, in []byte
	reqs    []collectives.Request
}

// alloc makes the buffers and touches every page of them.
func (t *trial) alloc() (err error) {
	if t.out, err = t.memory.alloc(t.size); err != nil {
		return err
	}
	if t.in, err = t.memory.alloc(t.size); err != nil {
		return err
	}
	fill(t.out, t.rank)
	copy(t.in, t.out)
	return nil
}

// free releases the buffers, which no operation may be using.
func (t *trial) free() error {
	return errors.Join(t.memory.free(t.out), t.memory.free(t.in))
}

// requests returns room for n requests, the same from step to step.
func (t *trial) requests(n int) []collectives.Request {
	if len(t.reqs) != n {
		t.reqs = make([]collectives.Request, n)
	}
	return t.reqs
}

// check runs one step into a cleared buffer. It returns nil only once every
// rank has found the right data.
func (t *trial) check(ctx context.Context, test Test) error {
	clear(t.in)
	if test.prime != nil {
		test.prime(t)
	}
	if err := test.step(ctx, t); err != nil {
		return err
	}
	if err := test.verify(t); err != nil {
		return fmt.Errorf("rank %d received wrong data: %w", t.rank, err)
	}
	return t.comm.Barrier(ctx)
}

// pattern returns byte i of a rank's data. It is never zero, and its period is
// prime, so a piece that is missing or out of place shows.
func pattern(rank, i int) byte { return byte(1 + (i+rank)%251) }

func fill(buf []byte, rank int) {
	for i := range buf {
		buf[i] = pattern(rank, i)
	}
}

// verify checks that buf holds a rank's data.
func verify(buf []byte, rank int) error {
	for i, got := range buf {
		if want := pattern(rank, i); got != want {
			return fmt.Errorf("byte %d is %#02x, but rank %d sent %#02x", i, got, rank, want)
		}
	}
	return nil
}
