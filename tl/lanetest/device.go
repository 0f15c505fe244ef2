package lanetest

import (
	"bytes"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/device"
)

// A deviceLane copies between devices and carries no frames. It lists the devices
// so that the suite has memory to give it.
type deviceLane interface {
	device.Lane
	Devices() ([]device.Device, error)
}

// A deviceEnd plays the worker on one side of a device link. Both ends of a pair are
// for one goroutine.
type deviceEnd struct {
	f      *fixture
	link   device.Link
	peer   *deviceEnd
	device device.Device
	woken  chan struct{} // shared by the pair

	notes   [][]byte // from the peer, not yet delivered
	polling bool
	closed  bool
}

// devicePair returns the ends of a new link, on the first device and on the last.
func (f *fixture) devicePair() (a, b *deviceEnd) {
	devices, err := f.lanes[0].(deviceLane).Devices()
	f.must("Devices", err)
	woken := make(chan struct{}, 1)
	a = &deviceEnd{f: f, device: devices[0], woken: woken}
	b = &deviceEnd{f: f, device: devices[len(devices)-1], woken: woken, peer: a}
	a.peer = b
	for i, e := range []*deviceEnd{a, b} {
		e.link = f.lanes[i].(deviceLane).Attach(e)
		f.cleanup(e.close)
	}
	return a, b
}

// Note implements [device.Host].
func (e *deviceEnd) Note(body []byte) {
	if len(body) > device.MaxNote {
		e.f.fatalf("a note has %d bytes, past the limit of %d", len(body), device.MaxNote)
	}
	e.peer.notes = append(e.peer.notes, bytes.Clone(body))
}

// SameUser implements [device.Host].
func (*deviceEnd) SameUser() bool { return true }

// Wake implements [device.Host].
func (e *deviceEnd) Wake() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

func (e *deviceEnd) close() {
	if !e.closed {
		e.closed = true
		e.link.Close()
	}
}

// hear delivers the peer's notes, and reports whether there were any.
func (e *deviceEnd) hear() bool {
	notes := e.notes
	e.notes = nil
	for _, note := range notes {
		e.f.must("Noted", e.link.Noted(note))
		clear(note)
	}
	return notes != nil
}

// work takes one turn of a worker's loop, and reports whether there may be more to do.
// If not, the link is armed.
func (e *deviceEnd) work() bool {
	if e.closed {
		return false
	}
	heard := e.hear()
	e.polling = true
	polled := e.link.Poll()
	e.polling = false
	return heard || polled || !e.link.Arm()
}

// await works both ends until done, and sleeps whenever they allow it.
func (e *deviceEnd) await(what string, done func() bool) {
	for !done() {
		if time.Now().After(e.f.deadline) {
			e.f.fatalf("the link is still busy with %s after %v", what, checkLimit)
		}
		if busy := e.work(); e.peer.work() || busy {
			continue
		}
		select {
		case <-e.woken:
		case <-time.After(signalTimeout):
			e.f.fatalf("no signal came for %s", what)
		}
	}
}

// A deviceRegion is device memory, with guard bytes on either side of the span.
type deviceRegion struct {
	f           *fixture
	span, whole device.Span
	initial     []byte // what whole was filled with
}

func (e *deviceEnd) region(size, seed int) deviceRegion {
	whole, err := e.device.Alloc(guard + size + guard)
	e.f.must("Alloc", err)
	e.f.cleanup(func() {
		e.close()
		e.peer.close()
		if err := e.device.Free(whole); err != nil {
			e.f.t.Errorf("Free: %v", err)
		}
	})
	r := deviceRegion{e.f, whole.Part(guard, size), whole, make([]byte, whole.Len())}
	region{backing: r.initial}.fill(seed)
	r.write(r.initial)
	return r
}

// throughHost runs one copy between r and pinned memory, and returns what that then holds.
func (r deviceRegion) throughHost(start func(q device.Queue, pinned []byte) error) []byte {
	d := r.whole.Device()
	pinned, err := d.AllocPinned(r.whole.Len())
	r.f.must("AllocPinned", err)
	q, err := d.NewQueue()
	r.f.must("NewQueue", err)
	r.f.must("copying through the host", start(q, pinned))
	r.f.must("closing a queue", q.Close())
	held := bytes.Clone(pinned)
	r.f.must("FreePinned", d.FreePinned(pinned))
	return held
}

func (r deviceRegion) write(b []byte) {
	r.throughHost(func(q device.Queue, pinned []byte) error {
		copy(pinned, b)
		return q.Upload(r.whole, pinned)
	})
}

func (r deviceRegion) holds(want []byte) bool {
	return bytes.Equal(want, r.throughHost(func(q device.Queue, pinned []byte) error { return q.Download(pinned, r.whole) }))
}

// after returns what r should hold once the first n bytes of src have been read into it.
func (r deviceRegion) after(src deviceRegion, n int) []byte {
	return slices.Concat(r.initial[:guard], src.initial[guard:][:n], r.initial[guard+n:])
}

// expose returns a key that the peer may use at once. It is revoked when the check ends,
// unless revoke has been called.
func (e *deviceEnd) expose(s device.Span) (key []byte, revoke func()) {
	const prefix = "prefix"
	key, err := e.link.Expose([]byte(prefix), s)
	e.f.must("Expose", err)
	key, appended := bytes.CutPrefix(key, []byte(prefix))
	if !appended {
		e.f.fatalf("Expose altered the slice that it was given")
	}
	if len(key) > device.MaxKey {
		e.f.fatalf("Expose made a key of %d bytes, past the limit of %d", len(key), device.MaxKey)
	}
	e.peer.hear()
	e.hear()
	revoked := false
	revoke = func() {
		if !revoked {
			revoked = true
			e.link.Revoke(key)
		}
	}
	e.f.cleanup(revoke)
	return key, revoke
}

// A deviceRead is a read that was started or refused.
type deviceRead struct {
	end   *deviceEnd
	ended bool
	route device.Route
	err   error
}

// read starts a read, and wipes the key that it gave the link.
func (e *deviceEnd) read(dst device.Span, key []byte) *deviceRead {
	r, key := &deviceRead{end: e}, bytes.Clone(key)
	if err := e.link.StartRead(dst, key, r); err != nil {
		r.ended, r.err = true, err
	}
	clear(key)
	return r
}

// Copied implements [device.Completion].
func (r *deviceRead) Copied(route device.Route, err error) {
	switch {
	case r.ended:
		r.end.f.fatalf("Copied was called twice, or for a read that StartRead refused")
	case !r.end.polling:
		r.end.f.fatalf("Copied was called outside Poll")
	}
	r.ended, r.route, r.err = true, route, err
}

func (r *deviceRead) wait() error {
	r.end.await("the end of a read", func() bool { return r.ended })
	return r.err
}
