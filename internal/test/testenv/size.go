package testenv

import "os"

// Sized returns usual, or smaller under the race detector, which is many times slower and
// needs few rounds to see a race. It also returns smaller in the RDMA tests, which mostly run
// in an emulator.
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
