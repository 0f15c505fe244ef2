// Package tl defines lanes: the transports that carry a worker's traffic.
//
// A lane moves frames and bytes. It knows nothing of tags, ranks or matching,
// and it does not authenticate: the worker hands it a connection on which the
// peer has already proved itself, and the lane turns that into a [Link].
//
// [Lane] and [Link] are all that a lane must implement. The other interfaces
// here are abilities, which the worker finds by type assertion:
//
//	Dialer      a lane that makes its own connections instead of using TCP
//	Flusher     a link that holds frames back after accepting them
//	Bulk        a link with a second, unordered path for long frames
//	Relayed     a link that depends on goroutines of its own
//	Pollable    a link that signals through a file descriptor
//	Diagnoser   a link that can give a hint about why it failed
//	OneSided    a link that reads and writes the peer's memory
//	Viewer      a one-sided link that can show that memory without copying it
//	Mover       a link that has a device read and write it, in the background
//	Evictor     a link that can end the peer's writing by force
//
// A lane joins a program by calling [Register] from its package's init
// function. Package lanetest checks that it keeps the rules stated here.
package tl
