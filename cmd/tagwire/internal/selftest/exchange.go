package selftest

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/settings"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/cuda"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// sizes take every lane through eager frames, pieces, and reads or writes.
var sizes = []int{8, 4 << 10, 100_001, 4 << 20}

var carried = fmt.Sprintf("%s to %s went each way", settings.FormatSize(sizes[0]), settings.FormatSize(sizes[len(sizes)-1]))

// A memory makes a buffer of one kind that holds the given bytes.
type memory func(ctx context.Context, content []byte) (buffer, error)

type buffer struct {
	mem.Buffer
	read func() ([]byte, error)
	free func() error
}

// memoriesFor returns the kinds of memory that a lane moves in different ways.
func memoriesFor(lane string, side int) ([]memory, error) {
	switch lane {
	case "cuda":
		devices, err := cuda.Devices()
		if err != nil {
			return nil, err
		}
		return []memory{onGPU(devices[side%len(devices)])}, nil
	case "shm", "rdma":
		return []memory{onHeap, shared}, nil
	}
	return []memory{onHeap}, nil
}

func onHeap(_ context.Context, b []byte) (buffer, error) {
	return buffer{mem.Of(b), func() ([]byte, error) { return b, nil }, func() error { return nil }}, nil
}

func shared(_ context.Context, content []byte) (buffer, error) {
	b, err := mem.Alloc[byte](len(content))
	copy(b, content)
	return buffer{mem.Of(b), func() ([]byte, error) { return b, nil }, func() error { return mem.Free(b) }}, err
}

func onGPU(d cuda.Device) memory {
	return func(ctx context.Context, b []byte) (buffer, error) {
		s, err := cuda.Alloc[byte](d, len(b))
		if err != nil {
			return buffer{}, err
		}
		return buffer{s.Buffer(), func() ([]byte, error) { return b, s.CopyTo(ctx, b) }, s.Free}, s.CopyFrom(ctx, b)
	}
}

// message returns what a side sends.
func message(side, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(side), byte(size), byte(size >> 8), byte(size >> 16)}).Read(b) // it never fails
	return b
}

// exchange sends one message and receives one, at once, and checks every byte. If it
// fails it leaves the buffers to the end of the process, since an operation may hold them.
func exchange(ctx context.Context, w *worker.Worker, ep *endpoint.Endpoint, m memory, side, size int) error {
	out, err := m(ctx, message(side, size))
	if err != nil {
		return err
	}
	in, err := m(ctx, make([]byte, size))
	if err != nil {
		return err
	}
	tag := uint64(size)
	if err := endpoint.WaitAll(ctx, w.IRecvBuffer(in.Buffer, tagmatch.Tag(tag)), ep.ISendBuffer(tag, out.Buffer)); err != nil {
		return err
	}
	got, err := in.read()
	if err != nil {
		return err
	}
	for i, want := range message(1-side, size) {
		if got[i] != want {
			return fmt.Errorf("a message of %s arrived damaged: byte %d is %#02x, not %#02x", settings.FormatSize(size), i, got[i], want)
		}
	}
	if err := in.free(); err != nil {
		return err
	}
	return out.free()
}
