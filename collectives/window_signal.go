package collectives

import (
	"cmp"
	"context"
	"fmt"

	"github.com/tagwire/tagwire/internal/fault"
)

// WindowSignals is how many signals each rank has in a window. They are numbered from 0.
const WindowSignals = 64

// Each signal is a uint64. They follow a part's elements, from the next cache line on.
const (
	signalBytes = 8 * WindowSignals
	cacheLine   = 64
)

// exposedLen returns the length in bytes of a part that has n elements, with its signals.
func exposedLen[T any](n int) int { return (byteLen[T](n)+cacheLine-1)&^(cacheLine-1) + signalBytes }

// signalOffset returns where a signal lies in a rank's region, in bytes.
func (w *Window[T]) signalOffset(rank, signal int) int {
	return exposedLen[T](w.parts[rank].len) - signalBytes + 8*signal
}

func checkSignal(signal int) error {
	if uint(signal) >= WindowSignals {
		return fault.Newf(ErrInvalid, "signal %d is out of range, for a window has signals 0 to %d", signal, WindowSignals-1)
	}
	return nil
}

// PutSignal is Put, and then adds 1 to one of that rank's signals. The rank sees the data once
// [Window.WaitSignal] has seen that, with no flush or fence. data may be empty.
func (w *Window[T]) PutSignal(ctx context.Context, rank, offset int, data []T, signal int) error {
	if err := checkSignal(signal); err != nil {
		return err
	}
	r, err := w.reach(ctx, "put", rank, offset, len(data))
	if r == nil {
		return err
	}
	return w.explain(r.PutSignal(ctx, byteLen[T](offset), bytesOf(data), w.signalOffset(rank, signal)))
}

// WaitSignal waits until one of this rank's signals has reached atLeast, and returns its value. A signal
// starts at 0, and counts every [Window.PutSignal] that has named it.
//
// Any rank may raise a signal. So the wait fails when a receive from [AnySource] would: once a
// rank has died, or all others have closed the communicator.
func (w *Window[T]) WaitSignal(ctx context.Context, signal int, atLeast uint64) (uint64, error) {
	if err := cmp.Or(w.checkRank(0), checkSignal(signal)); err != nil {
		return 0, err
	}
	if err := context.Cause(w.usable); err != nil {
		return 0, w.explain(err)
	}
	offset := w.signalOffset(w.comm.rank, signal)
	value, err := w.region.Wait(ctx, offset, 0)
	if err == nil && value < atLeast {
		value, err = w.awaitSignal(ctx, signal, offset, atLeast)
	}
	if err != nil {
		return value, w.explain(cmp.Or(context.Cause(w.usable), err))
	}
	return value, nil
}

func (w *Window[T]) awaitSignal(ctx context.Context, signal, offset int, atLeast uint64) (uint64, error) {
	if !w.comm.usesAnySource.Load() {
		w.comm.watchSenders()
	}
	signallers := w.comm.windows.signallers
	either, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(signallers, cancel)()

	value, err := w.region.Wait(either, offset, atLeast)
	if err == nil {
		return value, nil
	}
	if signallers.Err() != nil {
		err = context.Cause(signallers)
	} else if ctx.Err() != nil {
		err = fault.Ended(ctx)
	}
	return value, fmt.Errorf("signal %d of the window is %d, and has not reached %d: %w", signal, value, atLeast, err)
}
