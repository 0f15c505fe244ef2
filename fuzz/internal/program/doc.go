// Package program runs whole programs on real workers and holds them to MPI's rules.
//
// Any bytes decode to a [Program]: sends, receives, probes, cancels, closes and
// aborts among two to four workers. One goroutine starts its operations in order and
// records their results. Timing decides some of those, so the model does not predict
// them: it asks whether a sequential matcher could have produced them. No two
// messages between the same workers are equally long, which lets a status name its
// message.
//
// A mixed program also has active messages, calls and accesses to regions. Its model
// says which of them must have taken effect, and which may have.
//
// [Program.Run] uses a registered lane. [Program.Simulate] uses package simlane under
// fake time, where a hang shows at once. A run there repeats exactly, unless the program
// is mixed or its sessions reconnect: handlers, blocking calls and dials have goroutines,
// which Go schedules.
package program
