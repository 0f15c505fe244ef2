package main

// #include "library.h"
import "C"

import (
	"sync"
	"sync/atomic"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/fault"
)

var (
	comms    = table[communicator]{noun: "communicator"}
	messages = table[collectives.Message]{noun: "message", serial: 1}
	requests = table[request]{noun: "request", serial: 2}
	windows  = table[window]{noun: "window", serial: 3}
)

// A handle has the index of a slot in its low bits. The rest is a serial number, which no other
// handle in any table has had, so that a stale handle or one of another kind finds nothing.
const (
	indexBits = 26
	indexMask = 1<<indexBits - 1
	tables    = 4
)

// A table holds the values that handles stand for. Finding one takes no lock.
type table[T any] struct {
	noun  string
	slots atomic.Pointer[[]atomic.Pointer[entry[T]]]

	mu     sync.Mutex // guards the rest, and stores to slots
	serial C.handle_t
	free   []C.handle_t
}

type entry[T any] struct {
	handle C.handle_t
	value  T
}

// add gives e a handle, and returns that.
func (t *table[T]) add(e *entry[T]) C.handle_t {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.free) == 0 {
		t.grow()
	}
	index := t.free[len(t.free)-1]
	t.free = t.free[:len(t.free)-1]
	t.serial += tables
	e.handle = t.serial<<indexBits | index
	(*t.slots.Load())[index].Store(e)
	return e.handle
}

func (t *table[T]) grow() {
	var old []atomic.Pointer[entry[T]]
	if p := t.slots.Load(); p != nil {
		old = *p
	}
	slots := make([]atomic.Pointer[entry[T]], max(2*len(old), 16))
	for i := range slots {
		if i < len(old) {
			slots[i].Store(old[i].Load())
		} else {
			t.free = append(t.free, C.handle_t(i))
		}
	}
	t.slots.Store(&slots)
}

func (t *table[T]) find(h C.handle_t) (*entry[T], error) {
	if slots := t.slots.Load(); slots != nil && int(h&indexMask) < len(*slots) {
		if e := (*slots)[h&indexMask].Load(); e != nil && e.handle == h {
			return e, nil
		}
	}
	if h == 0 {
		return nil, isNull("the " + t.noun)
	}
	return nil, fault.Newf(errUsage, "the %s has been released, or never was one", t.noun)
}

// remove is find, and makes the handle stale.
func (t *table[T]) remove(h C.handle_t) (*entry[T], error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, err := t.find(h)
	if err == nil {
		(*t.slots.Load())[h&indexMask].Store(nil)
		t.free = append(t.free, h&indexMask)
	}
	return e, err
}
