package endpoint

import "github.com/tagwire/tagwire/internal/fault"

// The kinds of error, for errors.Is. An operation that was cancelled matches its
// context's error, or context.Canceled.
var (
	// ErrTruncated: the message was longer than the buffer, which holds its start.
	ErrTruncated = fault.ErrTruncated
	// ErrAborted: the sender cancelled the message, or either side aborted.
	ErrAborted = fault.ErrAborted
	// ErrClosed: this side has closed the endpoint or the worker.
	ErrClosed = fault.ErrClosed
	// ErrPeerClosed: the peer has closed in an orderly way.
	ErrPeerClosed = fault.ErrPeerClosed
	// ErrPeerFailed: the peer cannot be reached, exited, aborted, fell silent or
	// broke the protocol.
	ErrPeerFailed = fault.ErrPeerFailed
	// ErrProtocol: the peer broke the protocol.
	ErrProtocol = fault.ErrProtocol
	// ErrCollected: the request's result has gone to an earlier Wait.
	ErrCollected = fault.ErrCollected
	// ErrTooManyPending: the endpoint has 2^20 sends pending already.
	ErrTooManyPending = fault.ErrTooManyPending
	// ErrBufferLost: a peer stalled while it wrote to a receive buffer from
	// mem.Alloc, and may yet go on. Pass the buffer to mem.Free and use another.
	ErrBufferLost = fault.ErrBufferLost
)

// A PeerError is a failure that concerns one peer. Get it from an operation's error
// with errors.As and a *PeerError. This is all that it has:
//
//	type PeerError struct {
//		Peer tagmatch.PeerID
//		Lane string // empty if no lane had been chosen
//		Err  error  // the cause, which may match one of the kinds of error
//	}
//
//	func (e *PeerError) Error() string // names the peer, the lane and the cause
//	func (e *PeerError) Unwrap() error // returns Err
type PeerError = fault.PeerError

// A TruncatedError gives the details of [ErrTruncated]. Get it from a receive's error
// with errors.As and a *TruncatedError. This is all that it has:
//
//	type TruncatedError struct {
//		Len      int // of the message, in bytes
//		Capacity int // of the buffer, in bytes
//	}
//
//	func (e *TruncatedError) Error() string        // gives both lengths
//	func (e *TruncatedError) Is(target error) bool // matches ErrTruncated
type TruncatedError = fault.TruncatedError

// A LaneError says why a lane is not used. [Endpoint.Refusals] returns them. This is
// all that it has:
//
//	type LaneError struct {
//		Lane string
//		Err  error
//	}
//
//	func (e *LaneError) Error() string // names the lane and the cause
//	func (e *LaneError) Unwrap() error // returns Err
type LaneError = fault.LaneError

// An ImmediateError reports a message that was dropped because its immediate data is
// not what the receive wanted. This is all that it has:
//
//	type ImmediateError struct {
//		Source    tagmatch.PeerID
//		Tag       uint64
//		Got, Want uint64
//		Elem      reflect.Type // of the receive's buffer
//	}
type ImmediateError = fault.ImmediateError

// An UnmatchedError reports a receive that was cancelled before any message had matched
// it. This is all that it has:
//
//	type UnmatchedError struct {
//		Selector tagmatch.Selector
//		Err      error // the cause of the cancellation
//	}
type UnmatchedError = fault.UnmatchedError
