package cuda

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/cuda/gpu"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Stream is another library's CUstream or cudaStream_t. Zero is the legacy default stream.
// It must outlive the operations on slices that have it.
type Stream uintptr

// A Slice is a run of elements in a GPU's memory, with the stream on which its owner works on
// them. Like a Go slice it is a view, and cheap to copy. The zero Slice is empty.
type Slice[T any] struct {
	span  device.Span
	owner *owner // nil unless the memory is from Alloc
}

var errFreed = errors.New("the memory has been freed")

func sizeOf[T any]() int { return mem.Of[T](nil).ElemSize() }

// Len returns the number of elements in s.
func (s Slice[T]) Len() int { return s.span.Len() / max(sizeOf[T](), 1) }

// Device returns the GPU that holds s.
func (s Slice[T]) Device() Device {
	d, _ := s.span.Device().(*gpu.Device)
	return Device{d}
}

// Pointer returns the device address of s, for other libraries. The host cannot read it.
func (s Slice[T]) Pointer() uintptr { return uintptr(s.span.Address()) }

// Slice returns elements i up to j of s. Like s[i:j], it panics if they are out of range.
func (s Slice[T]) Slice(i, j int) Slice[T] {
	if i < 0 || j < i || j > s.Len() {
		panic(fmt.Sprintf("cuda: slice bounds [%d:%d] are out of range with length %d", i, j, s.Len()))
	}
	s.span = s.span.Part(i*sizeOf[T](), (j-i)*sizeOf[T]())
	return s
}

// On returns a view of the same memory with another stream, which must be of the same GPU.
func (s Slice[T]) On(stream Stream) (Slice[T], error) {
	if d := s.Device().gpu; d != nil {
		if err := d.CheckStream(device.Stream(stream)); err != nil {
			return Slice[T]{}, fmt.Errorf("cuda: %w", err)
		}
	}
	s.span = s.span.On(device.Stream(stream))
	return s, nil
}

// Buffer returns s as sends, receives and collectives take it. If s has been freed, the
// buffer carries an error.
func (s Slice[T]) Buffer() mem.Buffer {
	if s.freed() {
		return devbuf.Of[T](device.NewSpan(nil, 0, s.span.Len(), device.NoStream))
	}
	return devbuf.Of[T](s.span)
}

// BytesOf is the reverse of [Slice.Buffer], for a lane that copies between GPUs. The slice is
// empty unless buf is on a GPU. Like one from [Wrap], it cannot be freed.
func BytesOf(buf mem.Buffer) Slice[byte] { return Slice[byte]{span: devbuf.Span(buf)} }

// CopyFrom fills s from src, which is of the same length. It starts after the work on s's
// stream, and has finished when it returns. If ctx ends first, any part may have been copied.
func (s Slice[T]) CopyFrom(ctx context.Context, src []T) error {
	b, err := s.hostBytes(src)
	if err == nil {
		err = gpu.Write(ctx, s.span, b)
	}
	if err != nil {
		return fmt.Errorf("cuda: copy from the host: %w", err)
	}
	return nil
}

// CopyTo is the reverse of [Slice.CopyFrom].
func (s Slice[T]) CopyTo(ctx context.Context, dst []T) error {
	b, err := s.hostBytes(dst)
	if err == nil {
		err = gpu.Read(ctx, b, s.span)
	}
	if err != nil {
		return fmt.Errorf("cuda: copy to the host: %w", err)
	}
	return nil
}

// hostBytes returns the bytes of host, if it can be copied to and from s.
func (s Slice[T]) hostBytes(host []T) ([]byte, error) {
	switch {
	case s.freed():
		return nil, errFreed
	case len(host) != s.Len():
		return nil, fmt.Errorf("the host's slice has %d elements and the GPU's has %d", len(host), s.Len())
	}
	buffer := mem.Of(host)
	b, _ := buffer.Bytes()
	return b, buffer.Err()
}

func (s Slice[T]) freed() bool { return s.owner != nil && s.owner.freed.Load() }
