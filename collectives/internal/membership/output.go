package membership

import (
	"fmt"
	"time"
)

// An Output is something for the machine's caller to do, or an event in a group. It has one of
// the types in this file.
type Output any

// Things to do.
type (
	// Send sends a notice to a member, if there is an endpoint to it.
	Send struct {
		To     int
		Notice Notice
	}
	// Broadcast sends a notice to every other member to which there is an endpoint.
	Broadcast struct{ Notice Notice }
	// Connect opens the endpoint to a member, unless that has been done.
	Connect struct{ Member int }
	// Disconnect fails the endpoint to a member, if there is one.
	Disconnect struct {
		Member int
		Err    error
		// IfConnecting spares an endpoint that has reached its peer, since messages may be on their way.
		IfConnecting bool
	}
	// WatchExit looks for proof of a member's exit, for up to [ProofLimit], and gives
	// it to [Machine.Exited].
	WatchExit struct{ Member int }
	// Warn tells a member on this host, without an endpoint, that Shrink is about to go on
	// without it. That member then calls [Machine.Suspect].
	Warn struct{ Member int }
	// SetTimer has [Machine.Expired] called later. A timer never needs to be stopped.
	SetTimer struct {
		After time.Duration
		Timer Timer
	}
)

// Events.
type (
	// Created is the first event of each group. Parent is nil for the job's first.
	Created struct{ Group, Parent *Group }
	// RankFailed reports the first failure of one of a group's ranks. Collectives can no
	// longer begin, and receives from any source are to fail.
	RankFailed struct {
		Group *Group
		Cause Cause
	}
	// NoSenders reports that every other rank has closed the group or cannot be reached.
	// It comes only after [Group.WatchSenders].
	NoSenders struct{ Group *Group }
	// Broken reports that a group's operations are all to fail.
	Broken struct {
		Group *Group
		Cause Cause
		Death Death // the result of [Group.UnrecoveredDeath] at that moment
	}
	// Left reports that a rank has closed a group, and that all its messages have come.
	Left struct {
		Group *Group
		Rank  int
	}
	// LeaveAcked reports a member's answer to [Group.AnnounceLeave].
	LeaveAcked struct {
		Context uint64
		Member  int
	}
	// Queried asks for a call of [Group.NotBegun], unless this rank has begun a collective.
	Queried struct {
		Group *Group
		Call  uint64
	}
	// Answered reports the first answer to a query about a group's collectives.
	Answered struct{ Group *Group }
	// ShrinkEnded gives the result of [Group.Shrink]: a new group or an error.
	ShrinkEnded struct {
		Group, Result *Group
		Err           error
	}
)

// A Cause is an error for which one rank of a group is responsible.
type Cause struct {
	Rank int
	Err  error
}

// Error names the rank, and then the error.
func (c Cause) Error() string { return fmt.Sprintf("rank %d: %v", c.Rank, c.Err) }

// A Death is the failure of a member other than by an abort. Its Err is nil if there is none.
type Death struct {
	Member int
	Err    error
}

// A Timer identifies one [SetTimer].
type Timer struct{ context, serial uint64 }
