// Package schedule describes what each rank does in a collective. It is pure:
// package collectives carries the plans out.
package schedule

// A Plan is one rank's part in a collective. Its streams start in order and
// then run side by side.
type Plan struct {
	Streams []Stream
}

// A Stream is a series of rounds. Each begins when every step of the one before
// has finished.
type Stream struct {
	// Channel keeps streams apart: a send matches only a receive on the same
	// channel, and those between two ranks pair up in the order begun.
	Channel uint8
	Rounds  []Round
}

// A Round holds steps that begin together, in order.
type Round []Step

// An Action is what a step does.
type Action uint8

// The actions.
const (
	Send Action = iota
	Recv
)

// A Step is one transfer.
type Step struct {
	Action Action
	Peer   int
}

// Barrier plans a dissemination barrier: in round k each rank signals the rank
// 2^k after it. It takes ceil(log2 size) rounds of one empty message.
func Barrier(rank, size int) *Plan {
	var rounds []Round
	for d := 1; d < size; d *= 2 {
		rounds = append(rounds, Round{{Send, (rank + d) % size}, {Recv, (rank - d + size) % size}})
	}
	return &Plan{Streams: []Stream{{Rounds: rounds}}}
}
