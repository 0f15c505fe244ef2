package lanetest

import "time"

func checkCloseAfterFrames(f *fixture) {
	f.eachWay(func(from, to *end) {
		sizes := mixedSizes(rounds(200), f.costs.MaxBody)
		to.oneAtATime = true
		f.together(func() {
			from.send(sizes...)
			f.must("Close", from.close())
		}, func() { to.receiveEOF(len(sizes)) })
	})
}

// checkCloseBeforeArm lets the last frame and the end arrive with one signal.
func checkCloseBeforeArm(f *fixture) {
	f.eachWay(func(from, to *end) {
		from.send(1)
		f.must("Close", from.close())
		time.Sleep(shortWait)
		to.awaitSignal(shortWait)
		to.mayEnd = true
		to.receive(1)
		if to.ended == nil {
			to.armAndSleep("an end that came before Arm")
		}
		to.receiveEOF(1)
	})
}

func checkCloseAfterArm(f *fixture) {
	f.eachWay(func(from, to *end) {
		to.settle()
		f.must("Close", from.close())
		to.sleep("an end that came after Arm")
		to.receiveEOF(0)
	})
}

// checkCloseFullLink closes a link under a sender that is waiting for room.
// Frames are on their way, so any error will do.
func checkCloseFullLink(f *fixture) {
	a, b := f.pair()
	a.fill(f.costs.MaxBody)
	f.together(a.receiveEnd, func() {
		time.Sleep(shortWait)
		f.must("Close", b.close())
	})
}

func checkCloseBeforeStart(f *fixture) {
	links := f.link(f.connect())
	peer := f.start(links[1])
	f.must("Close", links[0].Close())
	peer.receiveEOF(0)
}
