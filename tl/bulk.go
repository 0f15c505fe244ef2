package tl

// A Bulk is a Link with a second channel for long frames, so that they and ordinary
// frames do not wait for each other. The worker sends the pieces of long messages
// on it, and nothing else. Either both ends of a link are Bulk or neither is.
//
// Bulk frames arrive whole and once, through the link's Poll and its receiver, but
// in any order: against each other, and against ordinary frames. Several frames may
// be part of the way through [Receiver.Place] at once.
//
// The link's other methods cover both channels, as follows:
//
//   - Flush is about ordinary frames alone.
//   - Arm also asks for a signal once there is room after a refused SendBulk, and
//     once FlushBulk could get further than it did.
//   - Poll's error comes after every whole frame that had arrived on either channel.
//     The loss of either channel is an error.
//   - After Close, ordinary frames arrive as [Link] says, and bulk frames may be
//     lost. In an orderly close the peer has confirmed those that it wants.
type Bulk interface {
	// SendBulk is Send for the bulk channel. That one channel is full is never a reason
	// to refuse a frame on the other.
	SendBulk(h Header, body []byte) bool

	// FlushBulk sends what it can, and returns how many of all the bulk frames ever
	// accepted have left the process, counting from the first up to the oldest that
	// is still held. A frame leaves in the end even if others keep coming.
	FlushBulk() (gone uint64)
}
