package collectives

import (
	"reflect"

	"github.com/tagwire/tagwire/collectives/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/tl/mem"
)

// A precedent is what the checks made of the call that a plan was built for. A
// loop makes one call over and over, and checking it afresh would be a good part of
// a short collective's time.
type precedent struct {
	dst, src  outline
	elem, own int
	kernel    reduce.Kernel
	average   reduce.Type
}

func (a *args) precedent() precedent {
	return precedent{outlineOf(a.dstBuf), outlineOf(a.srcBuf), a.elem, a.own, a.kernel, a.average}
}

// repeats reports whether a differs from p's precedent only in where its buffers lie.
func (a *args) repeats(p *plan) bool {
	return a.kind == p.key.kind && a.kind < schedule.AllGatherV && a.root == p.key.root && a.op == p.key.op &&
		a.invalid == nil && p.first.dst.fits(a.dstBuf) && p.first.src.fits(a.srcBuf)
}

// An outline is all that the checks see of a buffer.
type outline struct {
	elem reflect.Type // nil for the zero Buffer
	len  int
}

func outlineOf(b mem.Buffer) outline {
	if b == (mem.Buffer{}) {
		return outline{}
	}
	return outline{b.Elem(), b.Len()}
}

// fits reports false of any empty buffer but the zero one, since it may carry an error.
func (o outline) fits(b mem.Buffer) bool {
	if o.len == 0 {
		return o.elem == nil && b == mem.Buffer{}
	}
	return b.Len() == o.len && b.Elem() == o.elem
}
