package collectives

import (
	"reflect"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/tl/mem"
)

// A checkedCall holds the results of checking the call that a plan was built for. A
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

// repeats reports whether a differs from the call that p was built for only in where its buffers lie.
func (a *args) repeats(p *plan) bool {
	return a.kind == p.key.kind && !a.kind.Variable() && a.root == p.key.root && a.op == p.key.op && a.window == p.key.window &&
		a.invalid == nil && p.checked.dst.fits(a.dstBuf) && p.checked.src.fits(a.srcBuf)
}

// A bufferShape holds the properties of a buffer that the checks depend on.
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

// fits reports whether b has this shape. An empty buffer fits only if it is the zero Buffer, since
// any other may carry an error.
func (s bufferShape) fits(b mem.Buffer) bool {
	if s.len == 0 {
		return s.elem == nil && b == mem.Buffer{}
	}
	return b.Len() == s.len && b.Elem() == s.elem
}
