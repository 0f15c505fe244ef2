package schedule

// A Plan is one rank's part in a collective. Its streams start in order and then run
// concurrently, so no two of them may touch the same memory unless both only read it. A plan
// never changes once it is in use.
//
// On device memory no transfer reduces, since a message must be received into a buffer before
// it can be read. Scratch is on the device too, unless HostScratch is set. Then it holds every
// operand of a Combine, and a Copy may go between it and the device.
type Plan struct {
	Streams     []Stream
	Scratch     int // elements
	HostScratch bool
}

// A Stream is a series of rounds. Each begins when every step of the one before
// has finished.
type Stream struct {
	// Channel keeps streams apart: a send matches only a receive on the same
	// channel, and those between two ranks pair up in the order begun.
	Channel uint8
	Rounds  []Round
}

// A Round holds transfers, which all begin at once and in order, and then local
// steps, which run one after another while the transfers are under way. So a
// transfer shares no memory with another step of its round unless both only read
// it, but a local step may use the result of an earlier local step. Only the order
// among sends and that among receives matter, so an executor may put the sends first.
type Round []Step

// An Action is what a step does.
type Action uint8

// The actions. A reduction's To is the same as an operand, or apart from it.
const (
	Send       Action = iota // A goes to Peer
	Recv                     // To = message from Peer
	RecvReduce               // To = message op A
	ReduceRecv               // To = A op message
	Copy                     // To = A
	Combine                  // To = A op B
)

// Local reports whether the action involves no other rank.
func (a Action) Local() bool { return a >= Copy }

// A Step is one transfer or local operation. The spans that it uses have equal
// lengths, which may be zero. Peer is never the rank itself.
type Step struct {
	Action   Action
	Peer     int
	To, A, B Span
}

// An Area is one of the buffers of a call.
type Area uint8

// The areas. Src is never written.
const (
	Src Area = iota
	Dst
	Scratch
)

// A Span is part of an area, in elements.
type Span struct {
	Area        Area
	Offset, Len int
}
