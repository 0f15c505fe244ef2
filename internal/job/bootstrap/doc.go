// Package bootstrap lets the ranks of a job find each other.
//
// One process, a launcher or a rank, runs a [Root] and hands out its [RootInfo].
// Each rank calls [Join] with its payload and gets the payloads of all. After the
// handshake, which always starts TLS:
//
//	rank                      root
//	entry    ------------->
//	         <-------------   table, once every rank has registered
//	confirm  ------------->
//	         <-------------   start, once every rank has confirmed
//	         <-------------   end, once every rank has been sent the start
//
// At any point a rank may say that it gives up, and the root that the job has
// failed. The first failure is the one that every rank hears.
//
// A rank returns only after the end, which follows a failure too. By then the
// outcome has been written for every rank, and the kernel delivers it even if the
// root's process exits. So a rank that hosts the root may exit as soon as its own
// Join returns.
//
// In a job of more than 16 ranks, the root keeps the first 16 that come. It sends
// each later one, once registered, to an earlier one that has fewer than 16
// children. A parent repeats what comes from above and passes up what its children
// say, and their loss. So a rank dials twice, and while the job waits neither the root
// nor a parent holds more than 16 ranks. A rank that cannot reach its parent
// stays with the root.
//
// A launcher may also run a [Monitor], for which each rank calls [DialMonitor] before it
// joins. The monitor outlives the root. Through it the launcher asks what the ranks wait
// for, and learns which ranks their errors name.
//
// A launcher that replaces ranks runs a [StandingRoot], at which they can meet again.
//
// [Seek] is for a root that may not be up yet, and [Gather] does without one.
package bootstrap
