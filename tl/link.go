package tl

import "errors"

// ErrProtocol is wrapped by the error of a link that has been sent what no working
// peer would send. It is the ErrProtocol of package endpoint.
var ErrProtocol = errors.New("protocol violation")

// A Header is the fixed part of a frame. A lane carries the three words
// unchanged and gives them no meaning.
type Header struct{ W0, W1, W2 uint64 }

// A Link carries frames to and from one peer, reliably and in order.
//
// The worker calls a link from one goroutine at a time, so a link needs no lock for
// those calls. All but Close are made under the worker's lock, and must not wait. Close
// runs without that lock, beside calls on the lane's other links, and may wait briefly.
// Send and Poll should not allocate.
type Link interface {
	// Start names the link's receiver. It is called once, before any other
	// method but Close.
	Start(r Receiver)

	// Send accepts a whole frame, or reports false and accepts none of it
	// because the link is full or broken. It keeps no reference to body.
	Send(h Header, body []byte) bool

	// Poll hands frames that have arrived to the receiver, a bounded number of
	// them, and reports whether it got anything done. An error ends the link:
	// it is io.EOF if the peer closed its side or exited, and it comes only
	// after every whole frame that had arrived has been delivered.
	Poll() (progressed bool, err error)

	// Arm prepares for a time without polling. If it returns true, the link
	// signals once Poll has something to deliver or report, and once there is
	// room after a refused Send or an unfinished Flush. It signals by calling
	// [Receiver.Wake], or through its descriptor if it is [Pollable]. Arm
	// returns false if one of those things has happened already. The next Poll
	// withdraws the request. Needless signals do no harm.
	Arm() bool

	// Close releases the link, and the peer's Poll then reports the end. Frames
	// that have left the process still arrive, provided that none was on its
	// way in the other direction. A link that still holds accepted frames first
	// tries briefly to send them, since the last may say why the link ends.
	Close() error
}

// A Receiver is the worker's side of a link. Except for Wake, a link calls it
// only from Poll, and from there it calls no method of the link but
// [RemoteMemory.Revoke] and [RemoteMemory.StopTransfer].
type Receiver interface {
	// Deliver takes a whole frame. The body is valid only during the call. If
	// the result is false, Poll should return without delivering more.
	Deliver(h Header, body []byte) (more bool)

	// Place lets a link read a body of n bytes straight into its destination.
	// If the first call for a frame returns nil, the link must use Deliver.
	// Otherwise the result is n bytes long and valid until Poll returns: a link
	// that has not filled it by then calls Place again in a later Poll. If that
	// returns nil, the link drops the rest of the frame.
	Place(h Header, n int) []byte

	// Placed ends a frame whose body was wholly written through Place.
	Placed(h Header, n int)

	// Wake asks for a Poll. Any goroutine may call it at any time, even after
	// Close, and it never blocks.
	Wake()
}
