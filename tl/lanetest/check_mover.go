package lanetest

import (
	"bytes"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// In these checks the owner of the exposed memory does not poll while a transfer is
// awaited, as if it had been stopped.

// ends returns the regions between which the exposure's transfers copy.
func (x exposure) ends(local region) (dst, src region) {
	if x.access == tl.WriteAccess {
		return x.exposed, local
	}
	return local, x.exposed
}

// checkLongTransfer goes past what devices commonly take in one request. A lane may
// refuse so much memory, but not get it wrong.
func checkLongTransfer(f *fixture) {
	const size = 8<<20 + 3*strideBlock
	kind := memoryKinds[len(memoryKinds)-1]
	exposed, local := f.region(kind, size, 1), f.region(kind, size, 2)
	for i, access := range []tl.Access{tl.ReadAccess, tl.WriteAccess} {
		owner, peer := f.pair()
		withExposure(owner, peer, access, exposed, func(x exposure) {
			dst, src := x.ends(local)
			src.fill(3 + i)
			want := dst.after(src, 5, size-7)
			c := x.start(local.buf, x.key, 5, size-7)
			if c.over {
				return
			}
			f.must("a long transfer", c.wait())
			if transfer(peer, owner, 0); !bytes.Equal(dst.backing, want) {
				f.fatalf("a transfer of %d bytes left the wrong bytes", size-7)
			}
		})
	}
}

func checkManyTransfers(f *fixture) {
	const each = exposedSize / tl.MaxTransfers
	eachAccess(f, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		dst, src := x.ends(local)
		want := dst.after(src, 0, each*tl.MaxTransfers)
		var all []*completion
		for i := range tl.MaxTransfers {
			all = append(all, x.start(local.buf, x.key, i*each, each))
		}
		for _, c := range all {
			f.must("one of many transfers", c.wait())
		}
		if transfer(x.peer, x.owner, 0); !bytes.Equal(dst.backing, want) {
			f.fatalf("%d transfers at once left the wrong bytes", len(all))
		}
	})
}

// checkStop stops a transfer as a worker does: twice, and once during delivery.
func checkStop(f *fixture) {
	eachAccess(f, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		dst, src := x.ends(local)
		want := dst.after(src, 0, exposedSize)
		x.owner.send(1)
		c := x.start(local.buf, x.key, 0, exposedSize)
		x.peer.policy, x.peer.onDeliver = refusePlace, c.stop
		x.peer.receive(x.owner.sent)
		c.stop()
		if c.wait() == nil {
			transfer(x.peer, x.owner, 0)
		}
		if x.revoke(); c.err == nil && !bytes.Equal(dst.backing, want) {
			f.fatalf("a transfer that was stopped reported success, and left the wrong bytes")
		}
		dst.staysUntouched(f, "after its transfer had ended and its key was revoked", x.exchange)
	})
}

func checkCloseInTransfer(f *fixture) {
	eachExposure(f, tl.ReadAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		x.start(local.buf, x.key, 0, exposedSize)
		f.must("Close", x.peer.close())
		local.staysUntouched(f, "after Close had returned", func() {})
	})
}

// checkPeerGoneInTransfer wants the end of the transfer or of the link.
func checkPeerGoneInTransfer(f *fixture) {
	eachAccess(f, func(x exposure) {
		c := x.start(f.region(x.exposed.kind, exposedSize, 2).buf, x.key, 0, exposedSize)
		_ = x.owner.close() // the peer may be writing
		x.peer.mayEnd = true
		_ = c.wait() // it may have been in time
		x.peer.receiveEnd()
	})
}

// checkEvict has the writer come back with its old key, when the memory has been
// exposed anew.
func checkEvict(f *fixture) {
	eachExposure(f, tl.WriteAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		finish := func() error { return nil }
		if _, ok := x.peer.link.(tl.Mover); ok {
			finish = x.start(local.buf, x.key, 0, exposedSize).wait
		}
		if !x.evict() {
			f.must("a write whose key could not be evicted", finish())
			return
		}
		x.exposed.staysUntouched(f, "after Evict had reported true", func() {
			_ = finish() // it may have been in time
			x.exchange()
			withExposure(x.owner, x.peer, tl.WriteAccess, x.exposed, func(exposure) {
				_ = x.move(local.buf, x.key, 0, strideBlock) // may fail, or do nothing
				x.exchange()
			})
		})
	})
}

// staysUntouched wipes r, and checks that nothing writes to it during meanwhile and a
// moment more.
func (r region) staysUntouched(f *fixture, when string, meanwhile func()) {
	clear(r.backing)
	meanwhile()
	time.Sleep(moment)
	if !r.wiped() {
		f.fatalf("%s memory was written %s", r.kind.name, when)
	}
}
