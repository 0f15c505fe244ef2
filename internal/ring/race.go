//go:build race

package ring

import "sync/atomic"

// The race detector ignores atomics on mapped memory, so it would not learn that
// a send happens before its delivery when both sides are in one process. This
// word, which it does watch, stands in for the control words of all such rings.
var mappedFrames atomic.Uint32

func (r *Ring) raceRelease() {
	if r.mapped {
		mappedFrames.Add(1)
	}
}

func (r *Ring) raceAcquire() {
	if r.mapped {
		mappedFrames.Load()
	}
}
