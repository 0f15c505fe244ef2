// Package core is the messaging core that packages worker and endpoint present:
// a [Worker] for each worker, and a [Session] for each of its endpoints.
//
// The worker matches receives with messages and keeps the memory budget. A session speaks
// the protocol of package wire with one peer: it sends eager messages while it has credit,
// drives the state machines of package rndv for the rest, watches the peer's liveness, and
// closes in step with it. Its frames travel on paths, each of which is one link. On a network it
// replaces paths that are lost; recovery.go says how.
//
// Everything here is guarded by the lock of the worker's engine, and no method takes that
// lock unless it says so. Calls that may block, such as a link's Close, go to the worker's
// runner, which makes them without the lock.
//
// Messages of every size begin with one frame, eager or announce. Those frames leave in the
// order of the sends, on the primary path, and are matched as they arrive. That keeps them
// in order.
//
// The protocol reaches a send's bytes through a source, and a receive's through a target.
// Those for device memory use the device lane, where both workers have one and both buffers
// are on devices. Otherwise they use package staging, and the peer need not know.
//
// A link may not be called while it is delivering. So a frame's handler only changes state
// and queues what is to be sent, and Session.process sends that after the link's Poll.
package core
