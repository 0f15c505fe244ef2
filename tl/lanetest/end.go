package lanetest

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// An end plays the worker on one side of a link, on one goroutine at a time.
type end struct {
	receiver
	f      *fixture
	link   tl.Link
	jitter *rand.Rand // if set, draws the pauses around Arm

	sent      int
	scratch   []byte
	unflushed bool // a frame was accepted, and Flush has not reported true since
	stalled   bool // the last Flush reported false

	bulkSent, bulkFlushed uint64

	mayEnd bool  // an error from Poll is not a failure
	ended  error // that error
	closed bool
}

func (f *fixture) start(link tl.Link) *end {
	e := &end{f: f, link: link, scratch: make([]byte, f.costs.MaxBody)}
	e.bulk = newBulkReceiver()
	f.cleanup(func() {
		// The peer may be gone, so an error here proves nothing.
		_ = e.close()
	})
	var err error
	e.waker, err = newWaker()
	f.must("preparing to sleep", err)
	f.cleanup(e.waker.close)
	stop := context.AfterFunc(f.failed, e.waker.wake)
	f.cleanup(func() { stop() })

	link.Start(&e.receiver)
	f.must("watching the link's descriptor", e.waker.watch(link))
	return e
}

func (e *end) close() error {
	if e.closed {
		return nil
	}
	e.closed = true
	return e.link.Close()
}

// offer calls Send once with the next frame, and wipes its own copy of the body afterwards.
// If the link is a [tl.Reserver], a third of the bodies are written in place, and for another
// third the room is reserved and not used.
func (e *end) offer(size int) bool {
	var b []byte
	if size > 0 {
		b = e.scratch[:size]
		if reserver, ok := e.link.(tl.Reserver); ok && e.sent%3 > 0 {
			room := reserver.Reserve(size)
			if room == nil {
				return false
			}
			if len(room) != size {
				e.f.fatalf("Reserve returned %d bytes, and %d were asked for", len(room), size)
			}
			clear(room)
			if e.sent%3 == 1 {
				b = room
			}
		}
		copy(b, body(e.sent, size))
	}
	accepted := e.link.Send(header(e.sent, size), b)
	clear(e.scratch[:size])
	if !accepted {
		return false
	}
	if e.stalled {
		e.f.fatalf("Send accepted a frame although the last Flush had reported false")
	}
	e.sent++
	e.unflushed = true
	return true
}

// flush calls Flush once, if the link has it.
func (e *end) flush() bool {
	flusher, ok := e.link.(tl.Flusher)
	e.stalled = ok && !flusher.Flush()
	e.unflushed = e.stalled
	return !e.stalled
}

// poll calls Poll once. It counts the end of the link as progress.
func (e *end) poll() bool {
	if e.f.failed.Err() != nil || time.Now().After(e.f.deadline) {
		e.f.fatalf("the link is still busy after %v: %d frames sent, %d received", checkLimit, e.sent, e.received)
	}
	progressed, err := e.receiver.poll(e.link)
	if e.violation != nil {
		e.f.fatalf("%v", e.violation)
	}
	if err != nil && !e.mayEnd {
		e.f.fatalf("Poll failed after %d frames: %v", e.received, err)
	}
	e.ended = err
	return progressed || err != nil
}

// work takes one turn of a worker's loop, and reports whether it got anywhere.
func (e *end) work() bool {
	flushed := e.unflushed && e.flush()
	flushed = e.flushBulk() || flushed
	return e.poll() || flushed
}

// awaitSignal waits up to limit for a signal, and passes it on to the link.
func (e *end) awaitSignal(limit time.Duration) (signalled bool) {
	woken, event, err := e.waker.wait(limit)
	e.f.must("sleeping", err)
	if event {
		e.link.(tl.Pollable).Signalled()
	}
	return woken || event
}

// sleep waits for the signal that an armed link must give.
func (e *end) sleep(awaited string) {
	if e.f.failed.Err() != nil || !e.awaitSignal(signalTimeout) {
		e.f.fatalf("Arm returned true, but no signal came in %v for %s", signalTimeout, awaited)
	}
}

// armAndSleep returns when there is something to do: either Arm has reported
// false, or the link has signalled.
func (e *end) armAndSleep(awaited string) {
	e.pause()
	if !e.link.Arm() {
		runtime.Gosched()
		return
	}
	e.pause()
	e.sleep(awaited)
}

// advance works, or sleeps if there is no work.
func (e *end) advance(awaited string) {
	if !e.work() {
		e.armAndSleep(awaited)
	}
}

// quiet takes a turn, and reports whether there was no work and the link, now
// armed, has stayed silent for shortWait.
func (e *end) quiet() bool {
	return !e.work() && e.link.Arm() && !e.awaitSignal(shortWait)
}

func (e *end) settle() {
	for !e.quiet() {
		runtime.Gosched()
	}
}

// pause waits for a short random time, to vary how the steps of the two ends interleave.
func (e *end) pause() {
	if e.jitter == nil {
		return
	}
	if e.jitter.IntN(8) == 0 {
		runtime.Gosched()
	}
	length := time.Duration(e.jitter.IntN(32_000 >> e.jitter.IntN(10)))
	for start := time.Now(); time.Since(start) < length; {
		continue // a timer would take far longer
	}
}

// send sends a frame of each size, and returns when all have left the process.
func (e *end) send(sizes ...int) {
	for _, size := range sizes {
		for !e.offer(size) {
			e.advance("room after a refused Send")
		}
	}
	for e.unflushed {
		e.advance("room after an unfinished Flush")
	}
}

// receive returns when n frames have arrived since the link began.
func (e *end) receive(n int) {
	for e.received < n {
		if e.ended != nil {
			e.f.fatalf("Poll reported %v after %d of %d frames", e.ended, e.received, n)
		}
		e.advance("a frame")
	}
}

// receiveEnd returns when Poll has reported an error.
func (e *end) receiveEnd() {
	for e.mayEnd = true; e.ended == nil; {
		e.advance("the end of the link")
	}
}

// receiveEOF returns when the link has ended in good order, after n frames.
func (e *end) receiveEOF(n int) {
	e.receiveEnd()
	if !errors.Is(e.ended, io.EOF) || e.received != n {
		e.f.fatalf("Poll reported %q after %d frames, want io.EOF after %d", e.ended, e.received, n)
	}
}

// fill sends frames to a peer that is not polling, until the link is full. Its
// last call is a refused Send.
func (e *end) fill(size int) { e.fillWith(e.offer, size) }

// fillWith is fill for either path.
func (e *end) fillWith(offer func(size int) bool, size int) {
	const limit = 256 << 20
	for taken, settled := 0, false; taken < limit; {
		switch {
		case offer(size):
			taken, settled = taken+size, false
		case settled:
			return
		case e.quiet():
			settled = true
			e.poll()
		}
	}
	e.f.fatalf("Send accepted %d MiB for a peer that is not polling", limit>>20)
}

// transfer sends frames of the given sizes, and returns when they and all that
// were sent before have arrived.
func transfer(from, to *end, sizes ...int) {
	total := from.sent + len(sizes)
	from.f.together(func() { from.send(sizes...) }, func() { to.receive(total) })
}
