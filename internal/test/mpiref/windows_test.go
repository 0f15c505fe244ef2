package mpiref

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// This file mirrors testdata/windows.c, which explains the inputs.

const shortCount, longCount = 11, 20011

var replace = operator{"replace", collectives.Replace}

func TestWindowsAgreeWithMPI(t *testing.T) {
	program := compile(t, "windows.c")
	for _, ranks := range []int{2, 5} {
		t.Run(fmt.Sprint(ranks, " ranks"), func(t *testing.T) {
			verdicts := program.verdicts(t, ranks)
			workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
				hear(t, verdicts, (*hearing).windows, collectives.WithLanes(lane))
			})
		})
	}
}

func (h *hearing) windows(ctx context.Context) {
	forFloats := slices.Concat(arithmetic, []operator{replace})
	forIntegers := slices.Concat(forFloats, bitwise)
	windowCases(ctx, h, integers[int32], shortCount, forIntegers)
	windowCases(ctx, h, integers[int64], shortCount, forIntegers)
	windowCases(ctx, h, integers[uint32], shortCount, forIntegers)
	windowCases(ctx, h, integers[uint64], shortCount, forIntegers)
	windowCases(ctx, h, floats[float32], shortCount, forFloats)
	windowCases(ctx, h, floats[float64], shortCount, forFloats)
	windowCases(ctx, h, integers[int32], longCount, forIntegers)
}

type word interface {
	int32 | int64 | uint32 | uint64 | float32 | float64
}

// A windowHearing is one rank's pass through the cases for one type and count.
type windowHearing[T word] struct {
	*hearing
	window *collectives.Window[T]
	src    []T
	count  int
	err    error // of the case so far
}

func windowCases[T word](ctx context.Context, outer *hearing, fill func(rank, count int) []T, count int, ops []operator) {
	w, err := collectives.NewWindow[T](ctx, outer.comm, outer.ranks*count)
	if !assert.NoError(outer.t, err) {
		return
	}
	h := &windowHearing[T]{hearing: outer, window: w, src: fill(outer.rank, outer.ranks*count), count: count}
	h.putsAndGets(ctx)
	for _, o := range ops {
		h.accumulate(ctx, o)
	}
	if count == shortCount {
		for _, o := range ops {
			h.atomics(ctx, "FetchAndOp", "Fetched", o.name, func(i, rank, offset int) (T, error) {
				return collectives.FetchAndOp(ctx, w, rank, offset, o.op, h.src[i])
			})
		}
		h.atomics(ctx, "FetchAndOp", "Fetched", "load", func(_, rank, offset int) (T, error) {
			return collectives.AtomicLoad(ctx, w, rank, offset)
		})
	}
	if count == shortCount && slices.Contains(ops, bitwise[0]) {
		h.atomics(ctx, "CompareAndSwap", "Swapped", "-", func(i, rank, offset int) (T, error) {
			return collectives.CompareAndSwap(ctx, w, rank, offset, T(draw(rank, offset)+uint64(i%2)), h.src[i])
		})
	}
	assert.NoError(h.t, w.Close(ctx))
}

func (h *windowHearing[T]) note(err error) { h.err = errors.Join(h.err, err) }

func (h *windowHearing[T]) block(values []T, rank int) []T { return values[rank*h.count:][:h.count] }

func (h *windowHearing[T]) reset(ctx context.Context) {
	copy(h.window.Local(), h.src)
	h.err = h.window.Fence(ctx)
}

func (h *windowHearing[T]) comparePart(ctx context.Context, call, variant string) {
	h.note(h.window.Fence(ctx))
	compare(h.hearing, call, variant, h.count, h.window.Local(), h.err)
}

func (h *windowHearing[T]) putsAndGets(ctx context.Context) {
	h.reset(ctx)
	dst := make([]T, len(h.src))
	for r := range h.ranks {
		h.note(h.window.Get(ctx, r, h.rank+1, h.block(dst, r)))
	}
	h.note(h.window.Fence(ctx))
	compare(h.hearing, "Get", "-", h.count, dst, h.err)
	for r := range h.ranks {
		h.note(h.window.Put(ctx, r, h.rank*h.count, h.block(h.src, r)))
	}
	h.comparePart(ctx, "Put", "-")
}

func (h *windowHearing[T]) accumulate(ctx context.Context, o operator) {
	h.reset(ctx)
	for r := range h.ranks {
		if o != replace || r == (h.rank+1)%h.ranks {
			h.note(h.window.Accumulate(ctx, r, h.count/2, o.op, h.block(h.src, r)))
		}
	}
	h.comparePart(ctx, "Accumulate", o.name)
}

// atomics updates this rank's block in every part, and compares both its own part and what it fetched.
func (h *windowHearing[T]) atomics(ctx context.Context, call, fetched, variant string, update func(i, rank, offset int) (T, error)) {
	h.reset(ctx)
	dst := make([]T, len(h.src))
	for i := range dst {
		var err error
		dst[i], err = update(i, i/h.count, h.rank*h.count+i%h.count)
		h.note(err)
	}
	h.comparePart(ctx, call, variant)
	compare(h.hearing, fetched, variant, h.count, dst, h.err)
}
