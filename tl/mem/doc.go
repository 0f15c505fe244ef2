// Package mem describes the memory that messages are sent from and received
// into.
//
// A [Buffer] is a view, like a slice: it owns nothing and is cheap to copy.
// [Of] views a slice, [Strided] views evenly spaced blocks of one, [Subarray]
// views a box within an array, and [Concat] joins views end to end. Whatever its
// shape, a buffer stands for a plain run of bytes, so the two ends of a message
// need not use the same shape.
//
// Elements travel as they lie in memory, padding included, so their type must
// be free of pointers. The constructors return no error, which lets them be
// used in arguments: a bad buffer carries its error, and the operation that is
// given it fails with that error.
//
// Any Go memory can be sent. [Alloc] provides memory that some lanes can move
// with fewer copies.
package mem
