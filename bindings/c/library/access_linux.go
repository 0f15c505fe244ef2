package main

// #include "library.h"
import "C"

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

// An access is an operation on a part of a window.
type access = C.access_t

//export goAccess
func goAccess(a *C.access_t, out *C.handle_t) C.tagwireResult_t {
	w, err := windows.find(a.win)
	if err != nil {
		return report(err)
	}
	if a.datatype != w.value.datatype {
		return report(invalid("the buffer has data type %d, and the window has %d", int32(a.datatype), int32(w.value.datatype)))
	}
	return w.value.access(a, out)
}

func (w typedWindow[T]) access(a *access, out *C.handle_t) C.tagwireResult_t {
	if err := cmp.Or(elements[T]{}.check("buff", a.buff, a.count), checkOperands(a)); err != nil {
		return report(err)
	}
	switch {
	case out == nil:
		return report(w.do(context.Background(), a))
	case a.kind <= C.accessAccumulate: // these come first in access_kind, and have non-blocking forms
		return report(finish(w.start(a), nil, out))
	}
	kept := *a // the caller's is on its stack
	return run(out, func(ctx context.Context) error { return w.do(ctx, &kept) })
}

// checkOperands checks the pointers of an atomic operation.
func checkOperands(a *access) error {
	switch {
	case a.kind < C.accessFetchAndOp:
		return nil
	case a.old == nil:
		return isNull("the place for the element's value")
	case a.kind != C.accessAtomicLoad && a.buff == nil, a.kind == C.accessCompareAndSwap && a.expected == nil:
		return isNull("an operand")
	}
	return nil
}

func (w typedWindow[T]) start(a *access) collectives.Request {
	rank, offset, buf := int(a.peer), int(a.offset), mem.Of(unsafe.Slice((*T)(a.buff), a.count))
	switch a.kind {
	case C.accessPut:
		return w.IPut(rank, offset, buf)
	case C.accessGet:
		return w.IGet(rank, offset, buf)
	default:
		return w.IAccumulate(rank, offset, operatorOf(a.op), buf)
	}
}

func (w typedWindow[T]) do(ctx context.Context, a *access) error {
	rank, offset, buf := int(a.peer), int(a.offset), unsafe.Slice((*T)(a.buff), a.count)
	switch a.kind {
	case C.accessPut:
		return w.Put(ctx, rank, offset, buf)
	case C.accessGet:
		return w.Get(ctx, rank, offset, buf)
	case C.accessAccumulate:
		return w.Accumulate(ctx, rank, offset, operatorOf(a.op), buf)
	case C.accessPutSignal:
		return w.PutSignal(ctx, rank, offset, buf, int(a.signal))
	}
	switch numbers := any(w.Window).(type) {
	case *collectives.Window[int32]:
		return doAtomic(ctx, numbers, a)
	case *collectives.Window[uint32]:
		return doAtomic(ctx, numbers, a)
	case *collectives.Window[int64]:
		return doAtomic(ctx, numbers, a)
	case *collectives.Window[uint64]:
		return doAtomic(ctx, numbers, a)
	case *collectives.Window[float32]:
		return doAtomic(ctx, numbers, a)
	case *collectives.Window[float64]:
		return doAtomic(ctx, numbers, a)
	}
	return invalid("only integers and floats of 32 or 64 bits are updated atomically, and the window has %T", *new(T))
}

func doAtomic[T endpoint.Number](ctx context.Context, w *collectives.Window[T], a *access) (err error) {
	var old T
	switch rank, offset := int(a.peer), int(a.offset); a.kind {
	case C.accessFetchAndOp:
		old, err = collectives.FetchAndOp(ctx, w, rank, offset, operatorOf(a.op), *(*T)(a.buff))
	case C.accessCompareAndSwap:
		old, err = collectives.CompareAndSwap(ctx, w, rank, offset, *(*T)(a.expected), *(*T)(a.buff))
	default:
		old, err = collectives.AtomicLoad(ctx, w, rank, offset)
	}
	if err == nil {
		*(*T)(a.old) = old
	}
	return err
}
