package collectives

import (
	"reflect"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A checkedCall is what the checks made of the call that a plan was built for. A
// loop makes one call over and over, and checking it afresh would be a good part of
// a short collective's time.
type checkedCall struct {
	dst, src  bufferShape
	elem, own int
	kernel    reduce.Kernel
	average   reduce.Type
}

func (a *args) checkedCall() checkedCall {
	return checkedCall{bufferShapeOf(a.dstBuf), bufferShapeOf(a.srcBuf), a.elem, a.own, a.kernel, a.average}
}

// repeats reports whether a differs from p's checkedCall only in where its buffers lie.
func (a *args) repeats(p *plan) bool {
	return a.kind == p.key.kind && a.kind < schedule.AllGatherV && a.root == p.key.root && a.op == p.key.op &&
		a.invalid == nil && p.checked.dst.fits(a.dstBuf) && p.checked.src.fits(a.srcBuf)
}

// An bufferShape is all that the checks see of a buffer.
type bufferShape struct {
	elem reflect.Type // nil for the zero Buffer
	len  int
}

func bufferShapeOf(b mem.Buffer) bufferShape {
	if b == (mem.Buffer{}) {
		return bufferShape{}
	}
	return bufferShape{b.Elem(), b.Len()}
}

// fits reports false of any empty buffer but the zero one, since it may carry an error.
func (o bufferShape) fits(b mem.Buffer) bool {
	if o.len == 0 {
		return o.elem == nil && b == mem.Buffer{}
	}
	return b.Len() == o.len && b.Elem() == o.elem
}
