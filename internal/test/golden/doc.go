// Package golden gives tests the byte vectors in fuzz/testdata/v1, which pin
// version 1 of every format in docs/protocol.md. Nothing rewrites them: a test
// that disagrees with one has found a break in the protocol.
//
// In a .hex file, a line "[name]" begins a vector, the lines after it hold its
// bytes in hexadecimal, and "#" begins a comment.
package golden
