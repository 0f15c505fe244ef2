package main

// #include <stdlib.h>
// #include "library.h"
import "C"

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"unsafe"

	"github.com/tagwire/tagwire/collectives"
)

//export goGetUniqueID
func goGetUniqueID(out *C.tagwireUniqueId) C.tagwireResult_t {
	if out == nil {
		return report(isNull("id"))
	}
	prepareProcess()
	id, err := collectives.NewUniqueID(context.Background())
	*(*collectives.UniqueID)(unsafe.Pointer(out)) = id
	return report(err)
}

// A communicator is what a tagwireComm_t stands for.
type communicator struct {
	*collectives.Comm
	grid collectives.Grid // zero unless it is one
}

// add returns a new handle for c, or NULL if c is nil.
func (c communicator) add() C.handle_t {
	if c.Comm == nil {
		return 0
	}
	return comms.add(&entry[communicator]{value: c})
}

// makeComm runs a call that makes a communicator, and puts its handle in out.
func makeComm(out, request *C.handle_t, f func(context.Context) (*collectives.Comm, error)) C.tagwireResult_t {
	if out == nil {
		return report(isNull("the place for the new communicator"))
	}
	prepareProcess()
	return run(request, func(ctx context.Context) error {
		c, err := f(ctx)
		*out = communicator{Comm: c}.add()
		return err
	})
}

//export goInit
func goInit(out, request *C.handle_t) C.tagwireResult_t {
	return makeComm(out, request, func(ctx context.Context) (*collectives.Comm, error) { return collectives.Init(ctx) })
}

//export goInitRank
func goInitRank(out *C.handle_t, size C.int, given *C.tagwireUniqueId, rank C.int, request *C.handle_t) C.tagwireResult_t {
	id := *(*collectives.UniqueID)(unsafe.Pointer(given))
	return makeComm(out, request, func(ctx context.Context) (*collectives.Comm, error) {
		return collectives.Join(ctx, id, int(rank), int(size))
	})
}

//export goInitAll
func goInitAll(out *C.handle_t, size C.int, request *C.handle_t) C.tagwireResult_t {
	if out == nil {
		return report(isNull("comms"))
	}
	prepareProcess()
	return run(request, func(ctx context.Context) error {
		ranks, err := collectives.Local(ctx, int(size))
		for i, c := range ranks {
			unsafe.Slice(out, size)[i] = communicator{Comm: c}.add()
		}
		return err
	})
}

// A store is a collectives.Store.
type store struct{ functions C.tagwireStore_t }

func (s *store) Set(_ context.Context, text string) error {
	terminated := C.CString(text)
	defer C.free(unsafe.Pointer(terminated))
	return errorOf(C.store_set(&s.functions, terminated)) //nolint:gocritic // it sees the code that cgo generates
}

func (s *store) Get(context.Context) (string, error) {
	room := make([]byte, 1024)
	err := errorOf(C.store_get(&s.functions, (*C.char)(unsafe.Pointer(&room[0])), C.size_t(len(room)))) //nolint:gocritic // likewise
	text, _, _ := bytes.Cut(room, []byte{0})
	return string(text), err
}

func errorOf(text *C.char) error {
	if text == nil {
		return nil
	}
	return errors.New(C.GoString(text))
}

//export goInitStore
func goInitStore(out *C.handle_t, size C.int, given *C.tagwireStore_t, rank C.int, request *C.handle_t) C.tagwireResult_t {
	if given.set == nil || given.get == nil {
		return report(isNull("a function of the store"))
	}
	s := &store{*given}
	var option collectives.Option
	if given.oneHost != 0 {
		option = collectives.WithOneHost()
	}
	return makeComm(out, request, func(ctx context.Context) (*collectives.Comm, error) {
		return collectives.JoinStore(ctx, s, int(rank), int(size), option)
	})
}

//export goSplit
func goSplit(comm C.handle_t, color, key C.int, out, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil {
		return report(err)
	}
	return makeComm(out, request, func(ctx context.Context) (*collectives.Comm, error) {
		return c.value.Split(ctx, int(color), int(key))
	})
}

//export goShrink
func goShrink(comm C.handle_t, out, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil {
		return report(err)
	}
	return makeComm(out, request, c.value.Shrink)
}

//export goGrow
func goGrow(comm C.handle_t, size C.int, given *C.tagwireUniqueId, out, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil {
		return report(err)
	}
	id := *(*collectives.UniqueID)(unsafe.Pointer(given))
	return makeComm(out, request, func(ctx context.Context) (*collectives.Comm, error) {
		return c.value.Grow(ctx, id, int(size))
	})
}

//export goRestore
func goRestore(comm C.handle_t, out, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil {
		return report(err)
	}
	return makeComm(out, request, c.value.Restore)
}

//export goDestroy
func goDestroy(comm C.handle_t, request *C.handle_t) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil {
		return report(err)
	}
	return run(request, func(ctx context.Context) error {
		err := c.value.Close(ctx)
		_, _ = comms.remove(comm) // only now, so that another thread can abort it meanwhile
		return err
	})
}

//export goAbort
func goAbort(comm C.handle_t, reason *C.char) C.tagwireResult_t {
	c, err := comms.remove(comm)
	if err == nil {
		c.value.Abort(errorOf(reason))
	}
	return report(err)
}

// query puts a number about a communicator in out.
func query(comm C.handle_t, out *C.int, number func(*collectives.Comm) int) C.tagwireResult_t {
	c, err := comms.find(comm)
	if err != nil || out == nil {
		return report(cmp.Or(err, isNull("the place for the answer")))
	}
	*out = C.int(number(c.value.Comm))
	return C.tagwireSuccess
}

//export goCount
func goCount(comm C.handle_t, out *C.int) C.tagwireResult_t {
	return query(comm, out, (*collectives.Comm).Size)
}

//export goRank
func goRank(comm C.handle_t, out *C.int) C.tagwireResult_t {
	return query(comm, out, (*collectives.Comm).Rank)
}

//export goLocalCount
func goLocalCount(comm C.handle_t, out *C.int) C.tagwireResult_t {
	return query(comm, out, (*collectives.Comm).LocalSize)
}

//export goLocalRank
func goLocalRank(comm C.handle_t, out *C.int) C.tagwireResult_t {
	return query(comm, out, (*collectives.Comm).LocalRank)
}

//export goIsNewcomer
func goIsNewcomer(comm C.handle_t, out *C.int) C.tagwireResult_t {
	return query(comm, out, func(c *collectives.Comm) int {
		if c.IsNewcomer() {
			return 1
		}
		return 0
	})
}

//export goFailedRanks
func goFailedRanks(comm C.handle_t, ranks, count *C.int) C.tagwireResult_t {
	if ranks == nil {
		return report(isNull("ranks"))
	}
	return query(comm, count, func(c *collectives.Comm) int {
		failed := c.FailedRanks()
		for i, rank := range failed {
			unsafe.Slice(ranks, len(failed))[i] = C.int(rank)
		}
		return len(failed)
	})
}
