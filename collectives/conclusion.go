package collectives

import (
	"github.com/tagwire/tagwire/internal/reduce"
	"github.com/tagwire/tagwire/tl"
)

// A conclusion is what a call does after its streams have ended: it turns sums into
// averages, and unpacks a staged result. It works a piece at a time, so that the
// links have their turns and the call can be cancelled.
type conclusion struct {
	call *call
	done int // bytes of dst
}

// conclude begins the call's conclusion, and reports whether that has ended.
// Otherwise it counts as a running stream, which a failed call does not wait for.
func (k *call) conclude() bool {
	k.conclusion = conclusion{call: k}
	if k.conclusion.work() {
		return true
	}
	k.running++
	k.comm.world.requeue(&k.conclusion)
	return false
}

// work does the next piece, and reports whether it was the last.
func (cn *conclusion) work() bool {
	k := cn.call
	piece := k.dst[cn.done:min(cn.done+tl.MaxCopy, len(k.dst))]
	if k.average != 0 {
		reduce.Divide(k.average, piece, k.comm.Size())
	}
	if k.staged.Len() > 0 {
		k.staged.CopyIn(piece, cn.done)
	}
	cn.done += len(piece)
	return cn.done == len(k.dst)
}

func (cn *conclusion) resume() {
	k := cn.call
	if !k.failed && !cn.work() {
		k.comm.world.requeue(cn)
		return
	}
	k.operands = operands{} // so that settle finds nothing to conclude
	k.running--
	k.settle()
}
