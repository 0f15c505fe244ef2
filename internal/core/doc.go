// Package core is the messaging core that packages worker and endpoint present:
// a [Worker] for each worker, and a [Session] for each of its endpoints.
//
// The worker matches receives with messages and keeps the memory budget. A session
// speaks the protocol of package wire over one link: it sends eager messages
// while it has credit, drives the state machines of package rndv for the rest,
// watches the peer's liveness, and closes in step with it.
//
// Everything here is guarded by the lock of the worker's engine, and no method
// takes that lock unless it says so.
//
// Order is kept by construction. Messages of every size begin with one frame,
// eager or announce; those frames leave in the order of the sends, on one link,
// and are matched as they arrive.
//
// A message in device memory is read by the device lane, where both workers have one
// and both buffers are on devices. Otherwise it passes through pinned host memory, as
// an eager frame or as pieces, and the peer need not know.
//
// While a link is delivering, it may not be called. So a frame's handler only
// changes state and notes what is to be sent; the session's pump sends it when the
// link's Poll has returned.
package core
