// Package golden gives tests the byte vectors in fuzz/testdata/vectors, which pin
// the current version of every format in docs/protocol.md. No tool rewrites them:
// a test that disagrees with one has found a break in the protocol.
//
// In a .hex file, a line "[name]" begins a vector, the lines after it hold its
// bytes in hexadecimal, and "#" begins a comment.
package golden
