// Package reduce combines arrays of numbers element by element, in the widest vector
// instructions that the processor has. Package collectives uses it, and so can any other
// collective library.
//
// [Func] returns a function on slices of numbers. [For] returns the same [Kernel] on
// bytes, which suits the Consume function of a worker.Receive.
//
// Kernels follow Go's own +, *, min and max: integers wrap, NaN spreads, and -0 is less
// than +0. Half floats are widened to float32, combined, and rounded to nearest with ties
// to even.
//
// A result has the same bits on every processor, however a buffer is split between calls.
// Processors differ only in the sign and payload of a NaN, so a kernel sets every bit of a
// result that is NaN. That also makes each operator commutative to the bit.
package reduce
