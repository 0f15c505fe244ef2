package rma

import (
	"sync/atomic"
	"unsafe"
)

// A Gate lets the owner of a region stop one peer that has mapped it. It lies in memory that
// both share. A writer counts itself in and then tests open, and the owner clears open and then
// looks at the count, so at least one of them sees the other.
//
// Shared memory that has been freed reads as zeros, which is a closed gate.
type Gate struct {
	open    atomic.Uint32
	writers atomic.Int32
	// watched is set while the owner wants to be told of the next write.
	watched atomic.Uint32
}

// GateLen is the length of a gate in bytes.
const GateLen = int(unsafe.Sizeof(Gate{}))

// GateIn returns the gate that b holds, or nil if b cannot hold one.
func GateIn(b []byte) *Gate {
	if bounds := BoundsOf(b, true); bounds.Len != GateLen || bounds.Misalignment != 0 {
		return nil
	}
	return (*Gate)(unsafe.Pointer(&b[0]))
}

// Open lets the peer in.
func (g *Gate) Open() { g.open.Store(1) }

// Close keeps the peer from beginning another write.
func (g *Gate) Close() { g.open.Store(0) }

// Busy reports whether a write is under way.
func (g *Gate) Busy() bool { return g.writers.Load() != 0 }

// Watch asks the peer to tell the owner of its next write.
func (g *Gate) Watch() { g.watched.Store(1) }

func (g *Gate) isOpen() bool { return g.open.Load() != 0 }
