package lanetest

import (
	"bytes"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// An exposure is a region that its owner has opened to the peer.
type exposure struct {
	owner, peer *end
	access      tl.Access
	exposed     region
	key         []byte
	revoke      func() // does nothing the second time, or after an eviction
	startRevoke func() (finish func() error)
	evict       func() bool
}

const exposedSize = tl.MaxCopy + 4*strideBlock

// eachExposure calls fn, on a link of its own, for each direction and each kind
// of memory that the lane agrees to expose. It reports whether there was any. A
// short run stops at the first, which differs between reading and writing.
func eachExposure(f *fixture, access tl.Access, fn func(exposure)) (found bool) {
	kinds, ways := slices.Clone(memoryKinds), []bool{false, true}
	if access == tl.WriteAccess {
		slices.Reverse(kinds)
		slices.Reverse(ways)
	}
	for _, kind := range kinds {
		for _, reversed := range ways {
			owner, peer := f.pair()
			if reversed {
				owner, peer = peer, owner
			}
			found = withExposure(owner, peer, access, f.region(kind, exposedSize, 1), fn) || found
			if found && testing.Short() {
				return true
			}
		}
	}
	return found
}

// withExposure calls fn if the owner agrees to expose the region, and reports whether
// it did.
func withExposure(owner, peer *end, access tl.Access, exposed region, fn func(exposure)) bool {
	f := owner.f
	link := owner.abilities().Memory
	if link == nil {
		f.fatalf("only some of the lane's links expose memory")
	}
	const prefix = "prefix"
	key, ok := owner.expose([]byte(prefix), exposed.buf, access)
	key, appended := bytes.CutPrefix(key, []byte(prefix))
	switch {
	case !appended || !ok && len(key) > 0:
		f.fatalf("Expose of %s memory altered the slice that it was given", exposed.kind.name)
	case len(key) > tl.MaxKey:
		f.fatalf("Expose made a key of %d bytes, past the limit of %d", len(key), tl.MaxKey)
	case !ok:
		return false
	}
	released := false
	x := exposure{owner: owner, peer: peer, access: access, exposed: exposed, key: bytes.Clone(key)}
	x.revoke = func() {
		if !released {
			released = true
			finish := link.Revoke(key)
			if finish != nil && owner.closed {
				f.fatalf("Revoke left work to finish after Close had returned")
			}
			f.finishRevoke(finish)
		}
	}
	x.startRevoke = func() (finish func() error) {
		released = true
		return link.Revoke(key)
	}
	x.evict = func() bool {
		finish, ok := owner.abilities().Evictor.Evict(key)
		released = ok
		f.finishRevoke(finish)
		return ok
	}
	defer x.revoke()
	transfer(owner, peer, 0) // a key travels in a frame
	fn(x)
	return true
}

// finishRevoke does the work that Revoke or Evict has left, if any.
func (f *fixture) finishRevoke(finish func() error) {
	if finish != nil {
		f.must("finishing a revocation", finish())
	}
}

// expose does as a worker does: it registers buf first if the link asks for that. It also
// releases a registration unused, as a cancelled operation does.
func (e *end) expose(key []byte, buf mem.Buffer, access tl.Access) ([]byte, bool) {
	can := e.abilities()
	if can.Registrar == nil || !can.Registrar.NeedsRegistration(buf) {
		return can.Memory.Expose(key, buf, access)
	}
	if unused := can.Registrar.Register(buf, access); unused != nil {
		unused.Release()
	}
	registration := can.Registrar.Register(buf, access)
	if registration == nil {
		return key, false
	}
	return registration.Expose(key)
}

func eachAccess(f *fixture, fn func(exposure)) {
	readable := eachExposure(f, tl.ReadAccess, fn)
	writable := eachExposure(f, tl.WriteAccess, fn)
	if !readable && !writable {
		f.fatalf("the link has Expose, but exposes no heap, strided or mem.Alloc memory")
	}
}

// move has the peer read or write, whichever the exposure is for.
func (x exposure) move(local mem.Buffer, key []byte, offset, n int) error {
	return x.start(local, key, offset, n).wait()
}

// checkReadAndWrite allows a lane to refuse local memory of another kind than the
// one that it exposed. A transfer that it accepts must copy the right bytes.
func checkReadAndWrite(f *fixture) {
	spans := []struct{ offset, n int }{
		{0, 1}, {exposedSize - 1, 1}, {strideBlock - 3, 7}, {0, 3 * strideBlock}, {4*strideBlock - 1, tl.MaxCopy},
	}
	eachAccess(f, func(x exposure) {
		for i, kind := range memoryKinds {
			local := f.region(kind, exposedSize, 2+i)
			verb, dst, src := "Read", local, x.exposed
			if x.access == tl.WriteAccess {
				verb, dst, src = "Write", x.exposed, local
			}
			for _, s := range spans {
				want := dst.after(src, s.offset, s.n)
				err := x.move(local.buf, x.key, s.offset, s.n)
				transfer(x.peer, x.owner, 0)
				if err != nil && kind.name != x.exposed.kind.name {
					break
				}
				f.must(verb+" on "+kind.name+" memory", err)
				if !bytes.Equal(dst.backing, want) {
					f.fatalf("%s of %d bytes at %d, from %s to %s memory, left the wrong bytes", verb, s.n, s.offset, src.kind.name, dst.kind.name)
				}
			}
		}
	})
}

// garbageKeys returns keys that Expose has not made.
func (x exposure) garbageKeys() [][]byte {
	keys := [][]byte{
		nil, x.key[:len(x.key)/2], bytes.Repeat([]byte{0xff}, len(x.key)), body(0, tl.MaxKey), body(0, 10*tl.MaxKey),
	}
	for seed := range rounds(20) {
		keys = append(keys, body(seed, len(x.key)))
	}
	return slices.DeleteFunc(keys, func(key []byte) bool { return bytes.Equal(key, x.key) })
}

func checkGarbageKeys(f *fixture) {
	eachAccess(f, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		x.survives(func() {
			for _, key := range x.garbageKeys() {
				if x.move(local.buf, bytes.Clone(key), 0, 8) == nil {
					f.fatalf("a read or write succeeded with the key %x, which Expose never made", key)
				}
			}
		})
	})
}

func checkOutOfRange(f *fixture) {
	eachAccess(f, func(x exposure) {
		longer := f.region(x.exposed.kind, exposedSize+strideBlock, 2).buf
		shorter := f.region(x.exposed.kind, strideBlock, 2).buf
		requests := []struct {
			local     mem.Buffer
			offset, n int
		}{
			{longer, exposedSize, 1}, {longer, exposedSize + 1, 1}, {longer, exposedSize - 1, 2},
			{longer, -1, 1}, {longer, 1, -1}, {longer, math.MaxInt, 2}, {shorter, strideBlock, 1},
		}
		x.survives(func() {
			for _, r := range requests {
				if x.move(r.local, x.key, r.offset, r.n) == nil {
					f.fatalf("a read or write of %d bytes at %d succeeded, with %d bytes exposed and %d at hand", r.n, r.offset, exposedSize, r.local.Len())
				}
			}
		})
	})
}

// survives checks that requests that fail harm neither the link nor the memory.
func (x exposure) survives(badRequests func()) {
	before := bytes.Clone(x.exposed.backing)
	badRequests()
	x.exchange()
	if !bytes.Equal(x.exposed.backing, before) {
		x.owner.f.fatalf("a read or write that failed changed the exposed memory")
	}
}

// exchange checks that frames pass both ways.
func (x exposure) exchange() {
	transfer(x.peer, x.owner, 1)
	transfer(x.owner, x.peer, 1)
}

// checkReadRevoked reads as a receiver does that has yet to hear of a cancelled send.
func checkReadRevoked(f *fixture) {
	eachExposure(f, tl.ReadAccess, func(x exposure) {
		x.revoke()
		x.survives(func() {
			_ = x.move(f.region(x.exposed.kind, exposedSize, 2).buf, x.key, 0, tl.MaxCopy) // may fail, or bring anything
		})
	})
}

// checkRevokeInPoll revokes as a worker does, on the frame that ends a transfer.
func checkRevokeInPoll(f *fixture) {
	eachAccess(f, func(x exposure) {
		x.owner.policy, x.owner.onDeliver = refusePlace, x.revoke
		transfer(x.peer, x.owner, 0, 1, 2)
		transfer(x.owner, x.peer, 1)
	})
}

// checkFinishRevoke finishes a revocation as a worker does: on another goroutine, while frames
// pass or the link closes.
func checkFinishRevoke(f *fixture) {
	for _, meanwhile := range []func(exposure){exposure.exchange, func(x exposure) { f.must("Close", x.owner.close()) }} {
		eachAccess(f, func(x exposure) {
			if finish := x.startRevoke(); finish != nil {
				f.together(func() { f.finishRevoke(finish) }, func() { meanwhile(x) })
			}
		})
	}
}

// checkWriteAfterClose closes a link while the peer writes without pause.
func checkWriteAfterClose(f *fixture) {
	eachExposure(f, tl.WriteAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		writing := make(chan struct{})
		var wiped atomic.Bool
		var closeErr error
		x.peer.mayEnd = true
		f.together(func() {
			err := x.move(local.buf, x.key, 0, tl.MaxCopy)
			close(writing)
			f.must("Write", err)
			for last := false; !last && x.peer.ended == nil; runtime.Gosched() {
				last = wiped.Load()
				_ = x.move(local.buf, x.key, 0, tl.MaxCopy) // may fail, or do nothing
			}
		}, func() {
			defer wiped.Store(true)
			<-writing
			closeErr = x.owner.close()
			if !errors.Is(closeErr, tl.ErrStillWriting) {
				clear(x.exposed.backing)
			}
		})
		time.Sleep(shortWait)
		if !x.exposed.wiped() && !errors.Is(closeErr, tl.ErrStillWriting) {
			f.fatalf("a write landed in %s memory after Close had returned %v", x.exposed.kind.name, closeErr)
		}
	})
}
