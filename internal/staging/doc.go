// Package staging moves the bytes of messages between device memory and the host, through
// slabs of pinned memory. It knows nothing of the protocol.
//
// A [Source] is the device buffer of a send, which a [Download] brings to the host. A
// [Target] is that of a receive. A worker's buffers share one [Stager].
//
// The lock of the worker's engine guards everything here, and no method waits for a copy.
// Slabs and queues, which a driver is slow to make, are made without the lock. Functions
// that a caller passes in are called with the lock held.
package staging
