// Package memcopy has the copies that beat the built-in one when a side of the
// copy is not in this core's caches, or should stay out of them.
//
// Each copies all of src to the start of dst, at any alignment, and panics if dst is
// shorter. The two must not overlap. A copy cannot be preempted, so give it at most
// 256 KiB a call. Off amd64 they are the built-in copy, and the functions that
// only give the processor hints do nothing.
package memcopy
