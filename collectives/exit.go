package collectives

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

// This file gathers proof that missing ranks have exited. Shrink counts all the others as ranks
// that may be going on elsewhere. A network can close, reset or refuse a connection to a live
// rank, so the proof must come from the rank itself or from its host.

// inconclusive are the errors that say nothing of whether a peer is there.
var inconclusive = [...]error{
	context.DeadlineExceeded, os.ErrDeadlineExceeded, syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EMFILE,
}

// endProvesExit reports whether the way in which an endpoint has ended shows that its peer has
// exited. A peer also closes the link when it gives this rank up for dead, so a
// close counts only if the peer had not been silent before it.
func (j *job) endProvesExit(e *endpoint.Endpoint) bool {
	err, lane := context.Cause(e.Context()), frameLane(e)
	switch {
	case e.Silent() || errors.Is(err, endpoint.ErrProtocol),
		slices.ContainsFunc(inconclusive[:], func(target error) bool { return errors.Is(err, target) }):
		return false
	case lane == "shm" || lane == "self" || lane != "" && errors.Is(err, endpoint.ErrPeerClosed):
		return true
	case j.presence != nil || !j.onThisHost(j.memberOf[e.Peer()]):
		return false
	}
	// Without presence sockets, a connection within the host is the best evidence.
	return lane != "" || errors.Is(err, endpoint.ErrPeerClosed) || errors.Is(err, tl.ErrNotHere) || tcpnet.Refused(err) || tcpnet.Cut(err)
}

// frameLane returns the lane that carries an endpoint's frames, or "" if it has had none.
func frameLane(e *endpoint.Endpoint) string {
	if lanes := e.Lanes(); len(lanes) > 0 {
		return lanes[len(lanes)-1]
	}
	return ""
}

func (j *job) onThisHost(member int) bool {
	return j.members[member].place.host == j.members[j.self].place.host
}

// presenceState is what this rank has seen of, and done with, a member's presence socket.
type presenceState struct {
	found   bool // it was there at the start, so if it is missing later the member has exited
	watched bool // watchExit is looking for it, or has seen it go
	warned  bool
}

func (j *job) findPresences() {
	for member := range j.members {
		if m := &j.members[member]; member != j.self && j.onThisHost(member) {
			m.presence.found = j.presence.find(m.address) == nil
		}
	}
}

// watchExit looks for a member's presence socket, at growing intervals, until that has gone or
// ProofLimit has passed.
func (j *job) watchExit(member int) {
	m := &j.members[member]
	if !m.presence.found || m.presence.watched {
		return
	}
	m.presence.watched = true
	start := time.Now()
	var look func()
	look = j.locked(func() {
		switch waited := time.Since(start); {
		case j.membership.Stopped():
		case tcpnet.Refused(j.presence.find(m.address)):
			j.input(func() { j.membership.Exited(member) })
		case waited < membership.ProofLimit:
			time.AfterFunc(min(time.Millisecond+waited, 50*time.Millisecond), look)
		default:
			m.presence.watched = false
		}
	})
	time.AfterFunc(0, look)
}

// warn tells a member on this host that Shrink is about to go on without it. No endpoint may be
// left to say so, and the member must not take this rank's later exit for a death.
func (j *job) warn(member int) {
	if m := &j.members[member]; m.presence.found && !m.presence.warned {
		m.presence.warned = true
		j.presence.warn(m.address)
	}
}
