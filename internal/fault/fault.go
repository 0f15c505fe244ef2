// Package fault defines the errors of messaging. Package endpoint publishes and
// documents them.
package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
)

// The kinds of error, for errors.Is.
var (
	ErrTruncated      = errors.New("message truncated")
	ErrAborted        = errors.New("aborted")
	ErrPeerClosed     = errors.New("peer closed")
	ErrPeerFailed     = errors.New("peer failed")
	ErrProtocol       = tl.ErrProtocol
	ErrClosed         = errors.New("closed")
	ErrCollected      = errors.New("the request's result has been collected already")
	ErrTooManyPending = errors.New("too many pending sends")
	ErrBufferLost     = errors.New("the buffer is lost: the peer stalled while writing to it and may go on, so do not use it again, but pass it to mem.Free")
)

// A PeerError is a failure that concerns one peer.
type PeerError struct {
	Peer tagmatch.PeerID
	Lane string // empty if no lane had been chosen
	Err  error
}

func (e *PeerError) Error() string {
	if e.Lane == "" {
		return fmt.Sprintf("peer %v: %v", e.Peer, e.Err)
	}
	return fmt.Sprintf("peer %v on %s: %v", e.Peer, e.Lane, e.Err)
}

func (e *PeerError) Unwrap() error { return e.Err }

// A TruncatedError reports a message that was longer than its receive buffer.
type TruncatedError struct {
	Len      int // of the message, in bytes
	Capacity int // of the buffer, in bytes
}

func (e *TruncatedError) Error() string {
	return fmt.Sprintf("%v: it has %d bytes and the buffer holds %d", ErrTruncated, e.Len, e.Capacity)
}

// Is makes the error match ErrTruncated.
func (e *TruncatedError) Is(target error) bool { return target == ErrTruncated }

// An UnmatchedError reports a receive for which no message has come.
type UnmatchedError struct {
	Selector tagmatch.Selector
	Err      error // why the wait ended
}

func (e *UnmatchedError) Error() string {
	return fmt.Sprintf("no message came with %v: %v", e.Selector, e.Err)
}

func (e *UnmatchedError) Unwrap() error { return e.Err }

// A LaneError says why a lane is not used.
type LaneError struct {
	Lane string
	Err  error
}

func (e *LaneError) Error() string { return e.Lane + ": " + e.Err.Error() }

func (e *LaneError) Unwrap() error { return e.Err }

// As returns an error with err's text that matches kind as well as err.
func As(kind, err error) error { return &kinded{kind, err} }

// Newf is As for a new error.
func Newf(kind error, format string, args ...any) error { return As(kind, fmt.Errorf(format, args...)) }

type kinded struct{ kind, err error }

func (e *kinded) Error() string   { return e.err.Error() }
func (e *kinded) Unwrap() []error { return []error{e.kind, e.err} }

// Ended returns why ctx has ended, as an error that matches both its Err and
// its cause.
func Ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return As(err, cause)
}
