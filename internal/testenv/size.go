package testenv

import "os"

// Sized returns usual, or smaller under the race detector. That makes each byte and
// round many times dearer, and sees a race without the race having to be lost.
func Sized[T any](usual, smaller T) T {
	if Race {
		return smaller
	}
	return usual
}

// Exhaustive reports whether TWTEST_EXHAUSTIVE asks for the widest searches, for
// which CI has no time.
func Exhaustive() bool { return os.Getenv("TWTEST_EXHAUSTIVE") != "" }
