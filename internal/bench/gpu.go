package bench

import (
	"cmp"
	"context"
	"errors"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
)

// gpuBuffers are what the steps use with [CUDA] memory. The trial's buffers of the
// same names then serve only to load and check these.
type gpuBuffers struct{ out, in, terms, sums gpuBuffer }

// A gpuBuffer is the copy on a GPU of a slice on the host.
type gpuBuffer interface {
	// first and part return elements 0 to n, and i to j.
	first(n int) mem.Buffer
	part(i, j int) mem.Buffer
	upload(ctx context.Context) error
	download(ctx context.Context) error
	free() error
}

type mirror[T byte | float32] struct {
	host   []T
	device cuda.Slice[T]
}

func (t mirror[T]) first(n int) mem.Buffer             { return t.part(0, n) }
func (t mirror[T]) part(i, j int) mem.Buffer           { return t.device.Slice(i, j).Buffer() }
func (t mirror[T]) upload(ctx context.Context) error   { return t.device.CopyFrom(ctx, t.host) }
func (t mirror[T]) download(ctx context.Context) error { return t.device.CopyTo(ctx, t.host) }
func (t mirror[T]) free() error                        { return t.device.Free() }

func newMirror[T byte | float32](d cuda.Device, host []T) (gpuBuffer, error) {
	device, err := cuda.Alloc[T](d, len(host))
	return mirror[T]{host, device}, err
}

// moveToGPU copies the trial's buffers to a GPU. The ranks of a host take its GPUs in turn.
func (t *trial) moveToGPU(ctx context.Context) error {
	devices, err := cuda.Devices()
	if err != nil {
		return err
	}
	d, g := devices[t.comm.LocalRank()%len(devices)], new(gpuBuffers)
	var errs [4]error
	g.out, errs[0] = newMirror(d, t.out)
	g.in, errs[1] = newMirror(d, t.in)
	g.terms, errs[2] = newMirror(d, t.terms)
	g.sums, errs[3] = newMirror(d, t.sums)
	t.gpu = g
	if err := cmp.Or(errs[:]...); err != nil {
		return err
	}
	return g.upload(ctx)
}

func (g *gpuBuffers) upload(ctx context.Context) error {
	return g.each(func(b gpuBuffer) error { return b.upload(ctx) })
}

func (g *gpuBuffers) download(ctx context.Context) error {
	return g.each(func(b gpuBuffer) error { return b.download(ctx) })
}

func (g *gpuBuffers) free() error { return g.each(gpuBuffer.free) }

// each calls f for every buffer. With no GPU there are none.
func (g *gpuBuffers) each(f func(gpuBuffer) error) error {
	if g == nil {
		return nil
	}
	return errors.Join(f(g.out), f(g.in), f(g.terms), f(g.sums))
}

func wait(ctx context.Context, r collectives.Request) error {
	_, err := r.Wait(ctx)
	return err
}
