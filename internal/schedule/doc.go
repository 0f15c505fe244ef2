// Package schedule describes what each rank does in a collective. It is pure:
// package collectives carries the plans out.
//
// [Choose] picks an algorithm from what all ranks agree on, and [Build] writes
// one rank's [Plan]. The plans of a call finish even if no send is buffered.
//
// # Agreement
//
// Among two or more ranks, the first round of a plan's first stream is on
// channel 0, sends to the next rank and receives from the previous one. Those
// messages precede all others between the same ranks on that channel, so ranks
// that disagree about a call, and hence about its algorithm, still hear from one
// another and can tell.
//
// # Numbers
//
// Ranks that get the same element of a result get it from the same expression.
// In an ordered call that is the canonical tree, which depends on the number of
// ranks n alone: with p the largest power of two up to n, the first 2(n-p) ranks
// are folded in adjacent pairs, and a perfect binary tree joins the p values that
// remain, lower ranks on the left. Scan has one tree of its own, in rank order,
// and ExScan gives each rank the result that Scan gives the rank before it.
//
// # Memory
//
// Long calls work in segments, so that a plan needs at most 16 MiB of scratch.
// There are two exceptions, since neither an element nor a block of AllToAllV can
// be cut: a segment has at least one element of each block, however large, and
// AllToAllV in place may need room for two blocks. On device memory a plan also
// needs up to 32 MiB for the messages that one round reduces, and 2 MiB a stream if
// the host reduces them.
//
// # Costs
//
// The header of each algorithm gives its cost for n ranks and m bytes, where m is
// the whole length or one block, as in [Call].Count. Its cost functions refine that
// for a [Machine] without building a plan, and the tests hold the choice to an
// event-by-event simulation of the plans. To add an algorithm, write such a file and
// give it a number and a line in algorithm.go.
package schedule
