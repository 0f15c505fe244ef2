package gpu

import (
	"context"
	"errors"
	"runtime"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/fault"
)

// hostPiece is how much of the Go heap is copied between checks of the context. It takes about
// a millisecond.
const hostPiece = 8 << 20

// Read copies src into any host memory of the same length, after the work on src's stream.
func Read(ctx context.Context, dst []byte, src device.Span) error {
	return copyHost(ctx, src, dst, func(q device.Queue, s device.Span, b []byte) error { return q.Download(b, s) })
}

// Write is the reverse of [Read]. When it returns nil, the bytes are on the device.
func Write(ctx context.Context, dst device.Span, src []byte) error {
	return copyHost(ctx, dst, src, device.Queue.Upload)
}

func copyHost(ctx context.Context, s device.Span, b []byte, start func(device.Queue, device.Span, []byte) error) (err error) {
	if len(b) == 0 {
		return nil
	}
	if err := awaitStream(ctx, s); err != nil {
		return err
	}
	q, err := s.Device().NewQueue()
	if err != nil {
		return err
	}
	var pin runtime.Pinner
	pin.Pin(&b[0])
	defer pin.Unpin()
	defer func() { err = errors.Join(err, q.Close()) }()
	// The driver passes such memory through buffers of its own, and so keeps pace with this loop.
	for at := 0; at < len(b); at += hostPiece {
		if ctx.Err() != nil {
			return fault.Ended(ctx)
		}
		n := min(hostPiece, len(b)-at)
		if err := start(q, s.Part(at, n), b[at:at+n]); err != nil {
			return err
		}
	}
	return nil
}

// awaitStream waits for the work that is now on s's stream.
func awaitStream(ctx context.Context, s device.Span) error {
	m, err := s.Device().MarkStream(s.Stream())
	if err != nil {
		return err
	}
	defer m.Release()
	woken := make(chan struct{})
	m.Notify(func() { close(woken) })
	select {
	case <-woken:
		return m.Wait()
	case <-ctx.Done():
		return fault.Ended(ctx)
	}
}
