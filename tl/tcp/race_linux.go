//go:build race

package tcp

import "sync/atomic"

// The race detector does not see raw system calls, so it would not know that a
// send happens before its receive when both ends are in one process. Like
// package syscall, this one orders them all through a single variable.
var raceOrder atomic.Uint32

func raceRelease() { raceOrder.Add(1) }
func raceAcquire() { raceOrder.Load() }
