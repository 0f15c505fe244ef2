//go:build race

package race

import "sync/atomic"

var clock atomic.Uint64

// Sync orders everything before it ahead of everything after any later Sync.
func Sync() { clock.Add(1) }
