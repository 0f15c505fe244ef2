package lanetest

import "slices"

// transferBulk is transfer for bulk frames. The sender does nothing once FlushBulk
// has said that they have left.
func transferBulk(from, to *end, sizes ...int) {
	total := int(from.bulkSent) + len(sizes)
	from.f.together(func() { from.sendBulk(sizes...) }, func() { to.receiveBulk(total) })
}

// pieceSizes returns n sizes of bulk frames, which are never empty.
func pieceSizes(n, maxBody int) []int {
	sizes := mixedSizes(n, maxBody-1)
	for i := range sizes {
		sizes[i]++
	}
	return append(sizes, 1, maxBody)
}

func checkBulkAmongOthers(f *fixture) {
	a, b := f.pair()
	b.oneAtATime = true
	sizes := pieceSizes(100, f.costs.MaxBody)
	exchange := func(e *end) func() {
		return func() {
			for some := range slices.Chunk(sizes, 10) {
				e.sendBulk(some...)
				e.send(some[0])
			}
			e.receive(e.sent)
			e.receiveBulk(len(sizes))
		}
	}
	f.together(exchange(a), exchange(b))
}

func checkBulkPlace(policy placePolicy) func(*fixture) {
	return func(f *fixture) {
		a, b := f.pair()
		b.policy = policy
		a.fillWith(a.offerBulk, f.costs.MaxBody-1)
		b.settle()
		transferBulk(a, b, slices.Repeat([]int{f.costs.MaxBody, f.costs.MaxBody / 3, 7}, 4)...)
	}
}

// checkBulkFull and checkBulkBesideFull do not poll the peer until the frame on the
// other path has been accepted.
func checkBulkFull(f *fixture) {
	a, b := f.pair()
	a.fillWith(a.offerBulk, f.costs.MaxBody)
	for !a.offer(8) {
		a.advance("room for an ordinary frame beside a full bulk channel")
	}
	f.together(func() { a.send(); a.sendBulk() }, func() { b.receive(1); b.receiveBulk(int(a.bulkSent)) })
}

func checkBulkBesideFull(f *fixture) {
	a, b := f.pair()
	a.fill(f.costs.MaxBody)
	for !a.offerBulk(8) {
		a.advance("room for a bulk frame on a full link")
	}
	f.together(func() { a.send(); a.sendBulk() }, func() { b.receive(a.sent); b.receiveBulk(1) })
}
