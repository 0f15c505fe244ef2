package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// A trial is one rank's part in a test at one size.
type trial struct {
	comm        *collectives.Comm
	rank, ranks int
	size        int
	index       int // of the size in its plan
	memory      Memory

	out, in     []byte
	terms, sums []float32   // what a test of floats uses instead of out and in
	gpu         *gpuBuffers // nil unless the memory is CUDA
	reqs        []collectives.Request
	root        int  // of the last broadcast
	checking    bool // the timed steps are over

	oneSided oneSided
	active   *active
}

func newTrial(c *collectives.Comm, size int, memory Memory) *trial {
	return &trial{comm: c, rank: c.Rank(), ranks: c.Size(), size: size, memory: memory}
}

// alloc makes the buffers that a test needs.
func (t *trial) alloc(ctx context.Context, test Test) (err error) {
	if test.floats || test.collective != nil && test.collective.reduces {
		t.terms, t.sums, err = allocPair[float32](t, t.size/float32Size)
	} else {
		t.out, t.in, err = allocPair[byte](t, test.bufferSize(t.size))
	}
	if err == nil && t.memory == CUDA {
		return t.moveToGPU(ctx)
	}
	return err
}

// allocPair makes two buffers of n elements and touches every page of them. If
// it fails, the caller must still free what it returns.
func allocPair[T byte | float32](t *trial, n int) (out, in []T, err error) {
	out, err = alloc[T](t.memory, n)
	if err != nil {
		return nil, nil, err
	}
	in, err = alloc[T](t.memory, n)
	fill(out, t.rank)
	copy(in, out)
	return out, in, err
}

// free releases the buffers, which no operation may be using.
func (t *trial) free() error {
	in := t.in
	if t.oneSided.exposed != nil {
		in = t.oneSided.exposed
	}
	return errors.Join(free(t.memory, t.out), free(t.memory, in), free(t.memory, t.terms), free(t.memory, t.sums), t.gpu.free())
}

// outgoing and incoming return bytes i to j of out and in, wherever the steps have them.
func (t *trial) outgoing(i, j int) mem.Buffer {
	if t.gpu != nil {
		return t.gpu.out.part(i, j)
	}
	return mem.Of(t.out[i:j])
}

func (t *trial) incoming(i, j int) mem.Buffer {
	if t.gpu != nil {
		return t.gpu.in.part(i, j)
	}
	return mem.Of(t.in[i:j])
}

// requests returns room for n requests, the same from step to step.
func (t *trial) requests(n int) []collectives.Request {
	if len(t.reqs) != n {
		t.reqs = make([]collectives.Request, n)
	}
	return t.reqs
}

// freshStep runs one step into a cleared buffer.
func (t *trial) freshStep(ctx context.Context, test Test) error {
	t.checking = true
	if err := t.separate(ctx, test); err != nil {
		return err
	}
	clear(t.in)
	clear(t.sums)
	if test.prime != nil {
		test.prime(t)
	}
	if err := t.gpu.upload(ctx); err != nil {
		return err
	}
	if err := t.separate(ctx, test); err != nil {
		return err
	}
	if err := test.step(ctx, t); err != nil {
		return err
	}
	if err := t.separate(ctx, test); err != nil {
		return err
	}
	return t.gpu.download(ctx)
}

// separate keeps a step apart from the clearing and checking of its buffers, in a test where one
// rank reaches the other's unasked.
func (t *trial) separate(ctx context.Context, test Test) error {
	if test.setUp == nil {
		return nil
	}
	return t.comm.Barrier(ctx)
}

// check runs a fresh step of a test between two ranks. It returns nil only once
// both have found the right data.
func (t *trial) check(ctx context.Context, test Test) error {
	if err := t.freshStep(ctx, test); err != nil {
		return err
	}
	if err := test.verify(t); err != nil {
		return fmt.Errorf("rank %d received wrong data: %w", t.rank, err)
	}
	return t.comm.Barrier(ctx)
}
