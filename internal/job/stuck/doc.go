// Package stuck works out who waits for whom in a job.
//
// Each rank gives the launcher its [State], and [Report] turns those into a few lines,
// however many ranks there are; [FactsOf] is the same for programs. Ranks here are always
// those of the whole job, whichever communicator an operation is on. The package does no
// I/O and reads no clock.
package stuck
