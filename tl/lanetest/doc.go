// Package lanetest checks that a lane keeps the rules of package tl.
//
// One test runs the whole suite:
//
//	func TestLane(t *testing.T) {
//		lanetest.Run(t, tl.Driver{Name: "mine", Open: open})
//	}
//
// The suite opens two lanes in this process, connects them and plays the worker
// at both ends. It sleeps whenever Arm allows it, as a worker does, so a lost
// signal fails the test instead of hiding behind a busy loop. Run it under the
// race detector too. The tests of examples/customlane run it on a small, whole lane.
//
// The cuda lane carries no frames, so it gets other checks: of its reads, keys, stops
// and signals.
package lanetest
