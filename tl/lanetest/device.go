package lanetest

import (
	"bytes"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/device/devbuf"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A deviceEnd plays the worker on one side of a device link. Both ends of a pair are
// for one goroutine.
type deviceEnd struct {
	f      *fixture
	link   tl.DeviceLink
	peer   *deviceEnd
	device device.Device
	woken  chan struct{} // shared by the pair

	notes   [][]byte // from the peer, not yet delivered
	refusal error    // of the last Expose
	polling bool
	closed  bool
}

// devicePair returns the ends of a new link, on the first device and on the last.
func (f *fixture) devicePair() (a, b *deviceEnd) {
	if device.List == nil {
		f.fatalf("a device lane needs GPU memory, so its test must import package tl/cuda")
	}
	devices, err := device.List()
	f.must("listing the GPUs", err)
	woken := make(chan struct{}, 1)
	a = &deviceEnd{f: f, device: devices[0], woken: woken}
	b = &deviceEnd{f: f, device: devices[len(devices)-1], woken: woken, peer: a}
	a.peer = b
	for i, e := range []*deviceEnd{a, b} {
		e.link = f.lanes[i].(tl.DeviceLane).Attach(e)
		f.cleanup(e.close)
	}
	return a, b
}

// SendNote implements [tl.DeviceEndpoint].
func (e *deviceEnd) SendNote(body []byte) {
	if len(body) > tl.MaxNote {
		e.f.fatalf("a note has %d bytes, past the limit of %d", len(body), tl.MaxNote)
	}
	e.peer.notes = append(e.peer.notes, bytes.Clone(body))
}

// SameUser implements [tl.DeviceEndpoint].
func (*deviceEnd) SameUser() bool { return true }

// Refused implements [tl.DeviceEndpoint].
func (e *deviceEnd) Refused(cause error) { e.refusal = cause }

// Routed implements [tl.DeviceEndpoint].
func (*deviceEnd) Routed(read tl.Completion, route tl.Route) { read.(*deviceRead).route = route }

// Wake implements [tl.DeviceEndpoint].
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

// deliverNotes delivers the peer's notes, and reports whether there were any.
func (e *deviceEnd) deliverNotes() bool {
	notes := e.notes
	e.notes = nil
	for _, note := range notes {
		e.f.must("DeliverNote", e.link.DeliverNote(note))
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
	delivered := e.deliverNotes()
	e.polling = true
	polled := e.link.Poll()
	e.polling = false
	return delivered || polled || !e.link.Arm()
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
	key, ok := e.offer([]byte(prefix), devbuf.Of[byte](s))
	if !ok {
		e.f.fatalf("Expose refused device memory: %v", e.refusal)
	}
	key, appended := bytes.CutPrefix(key, []byte(prefix))
	if !appended {
		e.f.fatalf("Expose altered the slice that it was given")
	}
	if len(key) > tl.MaxKey {
		e.f.fatalf("Expose made a key of %d bytes, past the limit of %d", len(key), tl.MaxKey)
	}
	e.peer.deliverNotes()
	e.deliverNotes()
	revoked := false
	revoke = func() {
		if !revoked {
			revoked = true
			e.f.finishRevoke(e.link.Revoke(key))
		}
	}
	e.f.cleanup(revoke)
	return key, revoke
}

// offer exposes buf as a worker does, by way of a registration if the link wants one.
func (e *deviceEnd) offer(key []byte, buf mem.Buffer) ([]byte, bool) {
	registrar, ok := e.link.(tl.Registrar)
	if !ok || !registrar.NeedsRegistration(buf) {
		return e.link.Expose(key, buf, tl.ReadAccess)
	}
	registration := registrar.Register(buf, tl.ReadAccess)
	if registration == nil {
		return key, false
	}
	return registration.Expose(key)
}

// A deviceRead is a read that was started or refused.
type deviceRead struct {
	end   *deviceEnd
	ended bool
	route tl.Route
	err   error
}

// read starts to fill dst from the start of what the peer exposed.
func (e *deviceEnd) read(dst device.Span, key []byte) *deviceRead { return e.readAt(dst, key, 0) }

// readAt starts to read the bytes of dst from offset on, and wipes the key that it gave the link.
func (e *deviceEnd) readAt(dst device.Span, key []byte, offset int) *deviceRead {
	r, key := &deviceRead{end: e}, bytes.Clone(key)
	pending, err := e.link.StartTransfer(tl.Transfer{
		Access: tl.ReadAccess, Local: devbuf.Of[byte](dst), Key: key, LocalOffset: offset, RemoteOffset: offset, Len: dst.Len() - offset,
	}, r)
	r.ended, r.err = !pending, err
	clear(key)
	return r
}

// Transferred implements [tl.Completion].
func (r *deviceRead) Transferred(err error) {
	switch {
	case r.ended:
		r.end.f.fatalf("Transferred was called twice, or for a read that was not pending")
	case !r.end.polling:
		r.end.f.fatalf("Transferred was called outside Poll")
	}
	r.ended, r.err = true, err
}

func (r *deviceRead) wait() error {
	r.end.await("the end of a read", func() bool { return r.ended })
	return r.err
}
