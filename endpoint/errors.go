package endpoint

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// The kinds of error, for errors.Is. An operation that was cancelled matches its
// context's error, or context.Canceled.
var (
	// ErrTruncated: the message was longer than the buffer, which holds its start.
	ErrTruncated = errors.New("message truncated")
	// ErrAborted: the sender cancelled the message, or either side aborted.
	ErrAborted = errors.New("aborted")
	// ErrClosed: this side has closed the endpoint or the worker.
	ErrClosed = errors.New("closed")
	// ErrPeerClosed: the peer has closed in an orderly way.
	ErrPeerClosed = errors.New("peer closed")
	// ErrPeerFailed: the peer cannot be reached, exited, aborted, fell silent or
	// broke the protocol.
	ErrPeerFailed = errors.New("peer failed")
	// ErrProtocol: the peer broke the protocol.
	ErrProtocol = tl.ErrProtocol
	// ErrCollected: the request's result has gone to an earlier Wait.
	ErrCollected = errCollected
	// ErrTooManyPending: the endpoint has 2^20 sends pending already.
	ErrTooManyPending = errors.New("too many pending sends")
	// ErrNoHandler: the peer has registered no handler with the ID.
	ErrNoHandler = errors.New("no handler is registered")
	// ErrNoRegion: the key is wrong, or its region has been closed.
	ErrNoRegion = errors.New("no such region: it has been closed, or the key is wrong")
	// ErrOutOfRange: the access does not lie within the region.
	ErrOutOfRange = errOutOfRange
	// ErrReadOnly: the access would write to a read-only region.
	ErrReadOnly = errReadOnly
	// ErrBufferLost: a peer stalled while it wrote to a receive buffer or a region from
	// mem.Alloc, and may yet go on. Pass the buffer to mem.Free and use another.
	ErrBufferLost = errors.New("the buffer is lost: the peer stalled while writing to it and may go on, so do not use it again, but pass it to mem.Free")
)

var (
	errCollected  = request.ErrCollected
	errOutOfRange = rma.ErrOutOfRange
	errReadOnly   = rma.ErrReadOnly
)

// A PeerError is a failure that concerns one peer. Get it from an operation's error with
// errors.As and a *PeerError.
type PeerError struct {
	Peer tagmatch.PeerID
	Lane string // empty if no lane had been chosen
	Err  error  // the cause, which may match one of the kinds of error
}

func (e *PeerError) Error() string {
	if e.Lane == "" {
		return fmt.Sprintf("peer %v: %v", e.Peer, e.Err)
	}
	return fmt.Sprintf("peer %v on %s: %v", e.Peer, e.Lane, e.Err)
}

// Unwrap returns Err.
func (e *PeerError) Unwrap() error { return e.Err }

// A TruncatedError gives the details of [ErrTruncated].
type TruncatedError struct {
	Len      int // of the message, in bytes
	Capacity int // of the buffer, in bytes
}

func (e *TruncatedError) Error() string {
	return fmt.Sprintf("%v: it has %d bytes and the buffer holds %d", ErrTruncated, e.Len, e.Capacity)
}

// Is makes the error match ErrTruncated.
func (e *TruncatedError) Is(target error) bool { return target == ErrTruncated }

// An UnmatchedError reports a receive that was cancelled before any message had matched it.
type UnmatchedError struct {
	Selector tagmatch.Selector
	Err      error // why the wait ended
}

func (e *UnmatchedError) Error() string {
	return fmt.Sprintf("no message came with %v: %v", e.Selector, e.Err)
}

// Unwrap returns Err.
func (e *UnmatchedError) Unwrap() error { return e.Err }

// A LaneError says why a lane is not used. [Endpoint.Refusals] returns them.
type LaneError struct {
	Lane string
	Err  error
}

func (e *LaneError) Error() string { return e.Lane + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *LaneError) Unwrap() error { return e.Err }

// An ImmediateError reports a message that was dropped because its immediate data is not
// what the receive wanted.
type ImmediateError struct {
	Source    tagmatch.PeerID
	Tag       uint64
	Got, Want uint64
	Elem      reflect.Type // of the receive's buffer
}

func (e *ImmediateError) Error() string {
	return fmt.Sprintf("a message with immediate data %#x is dropped, since the receive wants %#x", e.Got, e.Want)
}

// A HandlerError reports a call that its handler has failed, or has returned from without a reply.
type HandlerError struct {
	ID   uint16 // of the handler
	Text string // of the handler's error, up to 1,024 bytes
}

func (e *HandlerError) Error() string { return fmt.Sprintf("handler %d failed: %q", e.ID, e.Text) }
