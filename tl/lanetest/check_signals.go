package lanetest

import (
	"math/rand/v2"
	"slices"
	"time"
)

// checkIdle makes sure that a worker gets to sleep: the link neither claims
// progress for ever, nor refuses to arm, nor signals without end.
func checkIdle(f *fixture) {
	a, b := f.pair()
	a.settle()
	b.settle()
	transfer(a, b, 1, f.costs.MaxBody)
	a.settle()
	b.settle()
}

func checkFrameBeforeArm(f *fixture) {
	f.eachWay(func(from, to *end) {
		to.settle()
		to.poll()
		from.send(1)
		to.armAndSleep("a frame that was sent before Arm")
		to.receive(1)

		// Frames that came together share a signal, and the first Poll consumes it.
		to.oneAtATime = true
		from.send(1, 1)
		to.awaitSignal(shortWait)
		to.receive(2)
		if to.received == 2 {
			to.armAndSleep("a frame that the last Poll left")
		}
		to.receive(3)
	})
}

func checkFrameAfterArm(f *fixture) {
	f.eachWay(func(from, to *end) {
		for _, size := range []int{0, f.costs.MaxBody} {
			to.settle()
			total := from.sent + 1
			f.together(func() { from.send(size) }, func() {
				to.sleep("a frame that was sent after Arm")
				to.receive(total)
			})
		}
	})
}

func checkRoomBeforeArm(f *fixture) {
	a, b := f.pair()
	a.fill(f.costs.MaxBody)
	b.settle()
	total := a.sent + 1
	f.together(func() {
		a.awaitSignal(shortWait) // consumes any signal that came before Arm
		a.work()
		a.armAndSleep("room that was made before Arm")
		a.send(f.costs.MaxBody)
	}, func() { b.receive(total) })
}

func checkRoomAfterArm(f *fixture) {
	for _, size := range []int{1000, f.costs.MaxBody} {
		a, b := f.pair()
		a.fill(size)
		total := a.sent + 1
		f.together(func() { a.send(size) }, func() {
			time.Sleep(shortWait)
			b.receive(total)
		})
	}
}

// The Hammer checks make each end go to sleep at about the time that the other
// sends it a frame or makes room. A signal that is lost even once stops the traffic.

func jitteryPair(f *fixture) (a, b *end) {
	a, b = f.pair()
	a.jitter = rand.New(rand.NewPCG(1, 0))
	b.jitter = rand.New(rand.NewPCG(2, 0))
	return a, b
}

func checkHammerPingPong(f *fixture) {
	total := rounds(3000)
	a, b := jitteryPair(f)
	f.together(func() {
		for round := range total {
			a.pause()
			a.send(8)
			a.receive(round + 1)
		}
	}, func() {
		for round := range total {
			b.receive(round + 1)
			b.pause()
			b.send(8)
		}
	})
}

func checkHammerFullLink(f *fixture) {
	// A slow lane gets as many frames as it nominally carries in a tenth of a second.
	frames := min(max(int(f.costs.Bandwidth/10)/f.costs.MaxBody, 25), rounds(400))
	a, b := jitteryPair(f)
	b.oneAtATime = true
	a.fill(f.costs.MaxBody)
	total := a.sent + frames
	f.together(func() { a.send(slices.Repeat([]int{f.costs.MaxBody}, frames)...) }, func() {
		for b.received < total {
			b.pause()
			b.receive(b.received + 1)
		}
	})
}
