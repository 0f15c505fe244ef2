// Package arena allocates memory that other processes on this machine can map.
//
// On Linux every allocation is a range of one sparse memory file, so a peer that has been
// given the file's descriptor once can map any of them from a [Span]. Two rules make that safe
// without further messages between the processes:
//
//   - The file is sealed against shrinking, so a peer's mapping never faults.
//   - A freed range is used again only if no peer can still be copying it. When a transfer ends
//     without the peer's confirmation, the worker calls [Retire], so a stalled peer cannot
//     damage a later allocation.
//
// Freeing punches a hole in the file, which returns the pages to the system even if a peer has
// them mapped. A peer that touches them afterwards releases them again with ReleaseIfFreed.
// The file is open only while something is allocated or Hold is in effect.
//
// On other systems allocations come from the Go heap and cannot be shared.
//
// All functions are safe for concurrent use.
package arena
