package testenv

import "os"

// Sized returns usual, or smaller under the race detector, which makes each byte and
// round many times dearer, and needs few of them to see a race. The same goes for
// the RDMA tests, which mostly run in an emulator.
func Sized[T any](usual, smaller T) T {
	if Race || onRDMA() {
		return smaller
	}
	return usual
}

// Full reports whether TWTEST_FULL asks for the longer tests, as CI does.
func Full() bool { return os.Getenv("TWTEST_FULL") != "" || Exhaustive() }

// Exhaustive reports whether TWTEST_EXHAUSTIVE asks for the widest searches, for
// which CI has no time.
func Exhaustive() bool { return os.Getenv("TWTEST_EXHAUSTIVE") != "" }
