//go:build race

package race

import "sync/atomic"

// Enabled reports whether the race detector is on.
const Enabled = true

var clock atomic.Uint64

// Sync orders everything before it ahead of everything after any later Sync.
func Sync() { clock.Add(1) }
