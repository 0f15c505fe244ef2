// Package fuzz checks a whole worker, on any lane, against the written protocol
// (docs/protocol.md) and against a model of MPI's rules.
//
// The author of a lane runs all of it with one call, once the lane has been
// registered:
//
//	func TestProtocol(t *testing.T) { fuzz.Run(t, "mine") }
//
// The tests of examples/customlane do so for a small, whole lane.
//
// The package's own tests hold the native fuzz targets. Their seeds run in every
// go test, and a longer search is started with
//
//	go test -run '^$' -fuzz FuzzLiveWorker ./fuzz
package fuzz
