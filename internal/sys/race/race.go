//go:build race

package race

import "sync/atomic"

// Enabled reports whether the race detector is on.
const Enabled = true

var clock atomic.Uint64

// Sync makes everything before it happen before everything that follows a later Sync.
func Sync() { clock.Add(1) }
