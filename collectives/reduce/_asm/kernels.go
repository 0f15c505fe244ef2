package main

import (
	"strings"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
)

// kernels emits every routine of package reduce for one instruction set.
func (v isa) kernels() list {
	return list{strings.ToLower(v.name), append(v.integerKernels(), v.floatKernels()...)}
}

// begin starts the function for a routine. The subject is the middle of its name.
func (v isa) begin(op, subject string, step int, types ...string) routine {
	r := routine{strings.ToLower(op) + subject + v.name, op, types, step}
	TEXT(r.name, NOSPLIT, "func"+r.signature())
	return r
}

// kernelLoop emits the loop of a kernel.
func kernelLoop(p pace, combine func(a, b Op) vector) {
	a, b := newStream("a", 1), newStream("b", 1)
	loop("dst", 1, p, func(at func(stream) Op) vector { return combine(at(a), at(b)) })
}
