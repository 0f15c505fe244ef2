package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// maxText keeps an event's line short enough for a pipe to take it in one piece.
const maxText = 600

// An event is one thing that a rank reports. The ranks of a round share a pipe, so
// no event comes before one that caused it. Every rank in it is a rank of the job,
// or a newcomer, which is numbered after those.
type event struct {
	Rank int
	Kind eventKind

	Phase      phase         `json:",omitempty"`
	Harm       harm          `json:",omitempty"`
	Length     time.Duration `json:",omitempty"`
	Generation int           `json:",omitempty"` // how many calls of Shrink and Grow have succeeded
	Members    []int         `json:",omitempty"`
	Dead       []int         `json:",omitempty"`
	Fatal      bool          `json:",omitempty"` // the error would end the manual's recovery loop
	Reconnects int           `json:",omitempty"`
	Text       string        `json:",omitempty"`
}

type eventKind string

const (
	started  eventKind = "started"  // it is about to make its first call
	struck   eventKind = "struck"   // it is about to suffer Harm, in Phase
	woke     eventKind = "woke"     // it was stopped for Length
	stalled  eventKind = "stalled"  // the machine did not run it for Length
	failed   eventKind = "failed"   // a call in Phase returned Text, which says that Dead have failed
	shrank   eventKind = "shrank"   // Shrink gave it Members
	inviting eventKind = "inviting" // it is about to call Grow, in order to get Members
	grew     eventKind = "grew"     // Grow, or a newcomer's Join, gave it Members
	leaving  eventKind = "leaving"  // it is about to close or abort, and its endpoints have had Reconnects
	finished eventKind = "finished" // it has made its last call
	violated eventKind = "violated" // it saw a promise broken, as Text says
)

// report writes e to the round's pipe.
func (e event) report() {
	e.Text = e.Text[:min(len(e.Text), maxText)]
	if json.NewEncoder(os.Stdout).Encode(e) != nil {
		os.Exit(1) // the round is over
	}
}

func (e event) String() string {
	head := fmt.Sprintf("rank %d %s", e.Rank, e.Kind)
	switch e.Kind {
	case struck:
		return fmt.Sprintf("%s: %s in %s", head, e.Harm, e.Phase)
	case woke, stalled:
		return fmt.Sprintf("%s: %v", head, e.Length)
	case failed:
		return fmt.Sprintf("%s in %s, generation %d, blaming %v: %s", head, e.Phase, e.Generation, e.Dead, e.Text)
	case shrank, inviting, grew:
		return fmt.Sprintf("%s: generation %d is %v", head, e.Generation, e.Members)
	case leaving:
		return fmt.Sprintf("%s, after %d reconnects", head, e.Reconnects)
	case violated:
		return head + ": " + e.Text
	}
	return head
}
