package lanetest

import "slices"

func checkSizes(f *fixture) {
	f.eachWay(func(from, to *end) {
		for _, size := range edgeSizes(f.costs.MaxBody) {
			transfer(from, to, size)
		}
	})
}

func checkOrder(f *fixture) {
	a, b := f.pair()
	transfer(a, b, mixedSizes(rounds(2000), f.costs.MaxBody)...)
	transfer(a, b, mixedSizes(rounds(20_000), 64)...)
	b.settle() // a frame too many would be a violation
	if b.received != a.sent {
		f.fatalf("%d frames were sent and %d arrived", a.sent, b.received)
	}
}

func checkBothDirections(f *fixture) {
	a, b := f.pair()
	a.fill(f.costs.MaxBody)
	sizes := mixedSizes(rounds(1000), f.costs.MaxBody)
	exchange := func(e *end, expected int) func() {
		return func() {
			e.send(sizes...)
			e.receive(expected)
		}
	}
	f.together(exchange(a, len(sizes)), exchange(b, a.sent+len(sizes)))
}

func checkMore(f *fixture) {
	a, b := f.pair()
	b.oneAtATime = true
	a.fill(1000)
	transfer(a, b, mixedSizes(rounds(500), 64)...)
}

// checkPlace accepts a link that never calls Place. For one that does, it fills the
// link first, so that the body of the last frame arrives in parts.
func checkPlace(policy placePolicy) func(*fixture) {
	return func(f *fixture) {
		a, b := f.pair()
		b.policy = policy
		a.fill(f.costs.MaxBody - 1)
		b.settle()
		transfer(a, b, slices.Repeat([]int{f.costs.MaxBody, 0, f.costs.MaxBody / 3, 7}, rounds(20))...)

		b.policy = takePlace
		transfer(a, b, f.costs.MaxBody, 1)
	}
}

// checkFlushedFramesLeave has the sender do nothing after its Flush.
func checkFlushedFramesLeave(f *fixture) {
	a, b := f.pair()
	if !a.flush() {
		f.fatalf("Flush reported false before any frame was sent")
	}
	for range rounds(20) {
		transfer(a, b, 1, 2, 3, 4, 5)
	}
}

// checkUnfinishedFlush has the peer drain a link whose Flush has reported false.
// Send must still refuse frames until Flush reports true, which offer checks.
func checkUnfinishedFlush(f *fixture) {
	for _, size := range []int{1000, f.costs.MaxBody} {
		a, b := f.pair()
		a.fill(size)
		a.flush()
		b.settle()
		a.offer(0)
		a.poll()
		a.offer(size)
		transfer(a, b, size)
	}
}
