package rndv

import "fmt"

// An Action is a kind of [Step].
type Action uint8

// The actions.
const (
	Wait        Action = iota // do nothing until a message comes, or a read or write ends
	SendPiece                 // send the range in a frame
	Write                     // write the range into the peer's buffer
	Read                      // read the range from the peer's buffer
	SendRelease               // send Release, with Len as the bytes read
	SendFinish                // send Finish, with Len as the bytes written
	Done                      // the transfer has ended on this side
)

// String returns the name of the constant.
func (a Action) String() string {
	names := [...]string{"Wait", "SendPiece", "Write", "Read", "SendRelease", "SendFinish", "Done"}
	if int(a) >= len(names) {
		return fmt.Sprintf("Action(%d)", uint8(a))
	}
	return names[a]
}

// A Step is what a machine wants its caller to do next. A range of bytes lies at
// the same offset in both buffers.
type Step struct {
	Action      Action
	Offset, Len int
}

// A Grant is the receiver's answer to an announcement. The receiver reads
// [0,From) itself, and the sender delivers [From,To).
type Grant struct {
	From, To int
	// Writable is set if a write key comes with the grant. From is then below To.
	Writable bool
}

// needsFinish reports whether either side may touch the other's memory.
func (g Grant) needsFinish() bool { return g.From > 0 || g.Writable }

// rangeStep returns a step over as much of [from,to) as limit allows, and at
// least a byte.
func rangeStep(a Action, from, to, limit int) Step {
	return Step{Action: a, Offset: from, Len: min(to-from, max(limit, 1))}
}
