// Package reduce combines arrays of numbers element by element.
//
// [For] returns the [Kernel] for an operator and an element type, in the widest
// vector instructions that the processor has. Kernels follow Go's own +, *, min
// and max: integers wrap, NaN spreads, and -0 is less than +0. Half floats are
// widened to float32, combined, and rounded to nearest with ties to even.
// [ForLoc] returns the kernels for pairs of a value and an index.
//
// Ranks split a buffer at different places and may run on different processors,
// yet must agree on every bit of a result. Hardware disagrees on only one thing,
// the sign and payload of a NaN, so here a result that is NaN always has every
// bit set. That also makes each operator commutative to the bit.
//
// The assembly, here and in package mem, is written by the program in _asm.
package reduce
