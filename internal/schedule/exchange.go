package schedule

import "slices"

// BuildExchange returns a rank's plan for an Exchange among n ranks. neighbours has the rank beyond
// each face, or a negative number if there is none: for each dimension, the lower and then the upper.
//
// The plan differs from others in two ways. The Offset of a span in Src or Dst is the number of a
// face, whose buffer the executor supplies. And a Peer may be the rank itself.
//
//	Exchange  1 round, a message each way for each face
func BuildExchange(rank, n int, neighbours []int) *Plan {
	var round Round
	// What leaves by a lower face arrives at an upper one. Messages pair up in the order begun, so
	// the upper receive comes first, in case one rank lies beyond both faces.
	for face := range neighbours {
		if opposite := face ^ 1; neighbours[opposite] >= 0 {
			round = append(round, Step{Action: Recv, Peer: neighbours[opposite], To: Span{Area: Dst, Offset: opposite}})
		}
	}
	for face, peer := range neighbours {
		if peer >= 0 {
			round = append(round, Step{Action: Send, Peer: peer, A: Span{Area: Src, Offset: face}})
		}
	}

	// The agreement check needs a message of its own only between ranks that are not neighbours.
	if next := (rank + 1) % n; n > 1 && !slices.Contains(neighbours, next) {
		round = append(round, Step{Action: Send, Peer: next, A: Span{Area: Scratch}})
	}
	if previous := (rank + n - 1) % n; n > 1 && !slices.Contains(neighbours, previous) {
		round = append(round, Step{Action: Recv, Peer: previous, To: Span{Area: Scratch}})
	}
	return &Plan{Streams: []Stream{{Rounds: []Round{round}}}}
}
