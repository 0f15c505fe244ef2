//go:build race

package race

import (
	"runtime"
	"sync/atomic"
	"unsafe"
)

// Enabled reports whether the race detector is on.
const Enabled = true

var clock atomic.Uint64

// Sync makes everything before it happen before everything that follows a later Sync.
func Sync() { clock.Add(1) }

// Read tells the detector that b is read.
func Read(b []byte) { runtime.RaceReadRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }

// Fork calls f and waits for it, but the detector takes f to go on running until somebody
// calls [Join] with either of the two pointers.
func Fork[A, B any](f func(), a *A, b *B) {
	done := make(chan struct{})
	go func() {
		f()
		runtime.RaceReleaseMerge(unsafe.Pointer(a))
		runtime.RaceReleaseMerge(unsafe.Pointer(b))
		runtime.RaceDisable()
		close(done)
		runtime.RaceEnable()
	}()
	runtime.RaceDisable()
	<-done
	runtime.RaceEnable()
}

// Join makes the functions that were forked with p happen before what follows.
func Join[T any](p *T) { runtime.RaceAcquire(unsafe.Pointer(p)) }
