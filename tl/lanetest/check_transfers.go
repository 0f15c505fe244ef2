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

// longest returns the length of the longest transfer that the link and the region allow.
func (x exposure) longest() int { return min(exposedSize, x.peer.abilities().Memory.MaxTransferLen()) }

// checkOffsets copies between different places in the two buffers.
func checkOffsets(f *fixture) {
	const localOffset, remoteOffset, n = 3, 2*strideBlock + 8, strideBlock
	eachAccess(f, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		dst, src := x.ends(local)
		to, from := localOffset, remoteOffset
		if x.access == tl.WriteAccess {
			to, from = from, to
		}
		want, got := make([]byte, exposedSize), make([]byte, exposedSize)
		dst.buf.CopyOut(want, 0)
		src.buf.CopyOut(want[to:to+n], from)
		f.must("a transfer between different offsets", x.startAt(local.buf, x.key, localOffset, remoteOffset, n).wait())
		transfer(x.peer, x.owner, 0)
		dst.buf.CopyOut(got, 0)
		if !bytes.Equal(got, want) {
			f.fatalf("a transfer from offset %d to offset %d left the wrong bytes", from, to)
		}
		for _, bad := range [][2]int{{-1, 0}, {0, -1}, {exposedSize, 0}, {0, exposedSize}} {
			if x.startAt(local.buf, x.key, bad[0], bad[1], 1).wait() == nil {
				f.fatalf("a transfer succeeded at the local offset %d and the remote offset %d, in buffers of %d bytes", bad[0], bad[1], exposedSize)
			}
		}
	})
}

// checkLongTransfer copies more than devices commonly take in one request. A lane may
// refuse the transfer, but one that it accepts must copy the right bytes.
func checkLongTransfer(f *fixture) {
	const size = 8<<20 + 3*strideBlock
	kind := memoryKinds[len(memoryKinds)-1]
	exposed, local := f.region(kind, size, 1), f.region(kind, size, 2)
	for i, access := range []tl.Access{tl.ReadAccess, tl.WriteAccess} {
		owner, peer := f.pair()
		withExposure(owner, peer, access, exposed, func(x exposure) {
			dst, src := x.ends(local)
			src.fill(3 + i)
			n := min(size-7, peer.abilities().Memory.MaxTransferLen())
			want := dst.after(src, 5, n)
			c := x.start(local.buf, x.key, 5, n)
			if c.over && c.err != nil {
				return
			}
			f.must("a long transfer", c.wait())
			transfer(peer, owner, 0)
			if !bytes.Equal(dst.backing, want) {
				f.fatalf("a transfer of %d bytes left the wrong bytes", n)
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
		transfer(x.peer, x.owner, 0)
		if !bytes.Equal(dst.backing, want) {
			f.fatalf("%d transfers at once left the wrong bytes", len(all))
		}
	})
}

// checkStop stops a transfer as a worker does: twice, and once during delivery.
func checkStop(f *fixture) {
	eachAccess(f, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		dst, src := x.ends(local)
		want := dst.after(src, 0, x.longest())
		x.owner.send(1)
		c := x.start(local.buf, x.key, 0, x.longest())
		x.peer.policy, x.peer.onDeliver = refusePlace, c.stop
		x.peer.receive(x.owner.sent)
		c.stop()
		if c.wait() == nil {
			transfer(x.peer, x.owner, 0)
		}
		x.revoke()
		if c.err == nil && !bytes.Equal(dst.backing, want) {
			f.fatalf("a transfer that was stopped reported success, and left the wrong bytes")
		}
		dst.staysUntouched(f, "after its transfer had ended and its key was revoked", x.exchange)
	})
}

func checkCloseInTransfer(f *fixture) {
	eachExposure(f, tl.ReadAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		x.start(local.buf, x.key, 0, x.longest())
		f.must("Close", x.peer.close())
		local.staysUntouched(f, "after Close had returned", func() {})
	})
}

// checkPeerGoneInTransfer expects the transfer or the link to end.
func checkPeerGoneInTransfer(f *fixture) {
	eachAccess(f, func(x exposure) {
		c := x.start(f.region(x.exposed.kind, exposedSize, 2).buf, x.key, 0, x.longest())
		_ = x.owner.close() // the peer may be writing
		x.peer.mayEnd = true
		_ = c.wait() // it may have been in time
		x.peer.receiveEnd()
	})
}

// checkEvict has the peer write with an evicted key after the memory has been
// exposed again.
func checkEvict(f *fixture) {
	eachExposure(f, tl.WriteAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		finish := x.start(local.buf, x.key, 0, x.longest()).wait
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

// checkEvictReader has the peer read with an evicted key.
func checkEvictReader(f *fixture) {
	eachExposure(f, tl.ReadAccess, func(x exposure) {
		local := f.region(x.exposed.kind, exposedSize, 2)
		evicted := x.evict()
		err := x.move(local.buf, x.key, 0, strideBlock)
		if !evicted {
			f.must("a read whose key could not be evicted", err)
		} else if err == nil {
			f.fatalf("a read succeeded after Evict had reported true")
		}
		x.exchange()
	})
}

// staysUntouched wipes r, and checks that nothing writes to it while meanwhile runs,
// or for shortWait afterwards.
func (r region) staysUntouched(f *fixture, when string, meanwhile func()) {
	clear(r.backing)
	meanwhile()
	time.Sleep(shortWait)
	if !r.wiped() {
		f.fatalf("%s memory was written %s", r.kind.name, when)
	}
}
