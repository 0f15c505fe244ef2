package main

// #include "library.h"
import "C"

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/tagwire/tagwire/collectives"
)

// A window is what a tagwireWin_t stands for.
type window struct {
	anyWindow
	datatype C.tagwireDataType_t
	ranks    int
}

// An anyWindow is a [typedWindow] for any type of element.
type anyWindow interface {
	Len(rank int) int
	WaitSignal(ctx context.Context, signal int, atLeast uint64) (uint64, error)
	Flush(ctx context.Context, rank int) error
	FlushAll(ctx context.Context) error
	Fence(ctx context.Context) error
	Close(ctx context.Context) error

	local() (base unsafe.Pointer, n int)
	access(a *access, out *C.handle_t) C.tagwireResult_t
}

type typedWindow[T any] struct{ *collectives.Window[T] }

func (elements[T]) newWindow(ctx context.Context, c *collectives.Comm, n int) (anyWindow, error) {
	w, err := collectives.NewWindow[T](ctx, c, n)
	return typedWindow[T]{w}, err
}

func (w typedWindow[T]) local() (base unsafe.Pointer, n int) {
	part := w.Local()
	return unsafe.Pointer(unsafe.SliceData(part)), len(part)
}

//export goWinCreate
func goWinCreate(comm C.handle_t, count C.size_t, datatype C.tagwireDataType_t, out, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	t, typeErr := dataTypeOf(datatype)
	if err != nil || typeErr != nil || out == nil {
		return report(cmp.Or(err, typeErr, isNull("the place for the new window")))
	}
	*out = 0
	return run(request, func(ctx context.Context) error {
		w, err := t.newWindow(ctx, c.value.Comm, int(count))
		if err == nil {
			*out = windows.add(&entry[window]{value: window{w, datatype, c.value.Size()}})
		}
		return err
	})
}

// runOnWindow is run for a call on a window.
func runOnWindow(win C.handle_t, request *C.handle_t, f func(anyWindow, context.Context) error) C.tagwireResult_t {
	w, err := windows.find(win)
	if err != nil {
		return report(err)
	}
	return run(request, func(ctx context.Context) error { return f(w.value.anyWindow, ctx) })
}

//export goWinDestroy
func goWinDestroy(win C.handle_t, request *C.handle_t) C.tagwireResult_t {
	return runOnWindow(win, request, func(w anyWindow, ctx context.Context) error {
		if _, err := windows.remove(win); err != nil {
			return err
		}
		return w.Close(ctx)
	})
}

//export goWinLocal
func goWinLocal(win C.handle_t, base *unsafe.Pointer, count *C.size_t) C.tagwireResult_t {
	w, err := windows.find(win)
	if err != nil || base == nil || count == nil {
		return report(cmp.Or(err, isNull("the place for the answer")))
	}
	start, n := w.value.local()
	*base, *count = start, C.size_t(n)
	return C.tagwireSuccess
}

//export goWinCount
func goWinCount(win C.handle_t, peer C.int, count *C.size_t) C.tagwireResult_t {
	w, err := windows.find(win)
	if err != nil || count == nil {
		return report(cmp.Or(err, isNull("the place for the answer")))
	}
	if peer < 0 || int(peer) >= w.value.ranks {
		return report(invalid("rank %d is out of range, for the window has ranks 0 to %d", peer, w.value.ranks-1))
	}
	*count = C.size_t(w.value.Len(int(peer)))
	return C.tagwireSuccess
}

//export goWaitSignal
func goWaitSignal(signal C.int, atLeast C.size_t, out *C.size_t, win C.handle_t, request *C.handle_t) C.tagwireResult_t {
	return runOnWindow(win, request, func(w anyWindow, ctx context.Context) error {
		value, err := w.WaitSignal(ctx, int(signal), uint64(atLeast))
		if out != nil {
			*out = C.size_t(value)
		}
		return err
	})
}

//export goWinFlush
func goWinFlush(win C.handle_t, peer C.int, request *C.handle_t) C.tagwireResult_t {
	return runOnWindow(win, request, func(w anyWindow, ctx context.Context) error { return w.Flush(ctx, int(peer)) })
}

//export goWinFlushAll
func goWinFlushAll(win C.handle_t, request *C.handle_t) C.tagwireResult_t {
	return runOnWindow(win, request, anyWindow.FlushAll)
}

//export goWinFence
func goWinFence(win C.handle_t, request *C.handle_t) C.tagwireResult_t {
	return runOnWindow(win, request, anyWindow.Fence)
}
