// Package membership is one rank's record of who is in its job and its communicators, and of
// what has failed. It is a state machine with no I/O, goroutine, lock or clock.
//
// The inputs are notices ([Machine.Receive]), endpoints that have ended ([Machine.Ended]),
// timers that have expired ([Machine.Expired]) and the rank's own calls (the methods of
// [Group]). After each input the caller takes every [Output] from [Machine.Next] and carries
// it out. The order matters: for example, the notice that a communicator is broken comes before
// the event that cancels its operations, so peers learn the reason before they see the effect.
//
// A member is a rank of the job, by its number in the job. A rank is a number within one
// [Group]. The machine does not know the size of the job, and a new group may have members
// that no earlier one had.
//
// A member has failed if its endpoint ended with ErrPeerFailed, here or at another member. It may
// still be alive, behind a broken network for instance. It has exited if there is proof that
// it is gone for good.
package membership
