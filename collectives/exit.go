package collectives

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

// This file decides which missing ranks have exited for certain. Shrink counts all the
// others as ranks that may be going on elsewhere. A network can close, reset or refuse a
// connection to a live rank, so the proof is the rank's own word, or comes from its host.

// proofLimit is how long proof of an exit is waited for. A process that is ending closes
// its sockets one by one, and the rank that has the proof may be on another host.
const proofLimit = 2 * time.Second

// unanswered are the errors that say nothing of whether a peer is there.
var unanswered = [...]error{
	context.DeadlineExceeded, os.ErrDeadlineExceeded, syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EMFILE,
}

// endProvesExit reports whether the way in which a connection has ended shows its peer to
// be gone for good. A peer that gives this rank up closes the link just as one that exits
// does, so a close counts only if the two were in touch until then.
func (j *job) endProvesExit(conn *endpoint.Endpoint) bool {
	err, lane := context.Cause(conn.Context()), frameLane(conn)
	switch {
	case conn.Silent() || j.mayBeTakenForDead() || errors.Is(err, endpoint.ErrProtocol),
		slices.ContainsFunc(unanswered[:], func(target error) bool { return errors.Is(err, target) }):
		return false
	case lane == "shm" || lane == "self" || lane != "" && errors.Is(err, endpoint.ErrPeerClosed):
		return true
	case j.presence != nil || j.members[j.ranks[conn.Peer()]].place.host != j.members[j.rank].place.host:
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

// mayBeTakenForDead reports whether other ranks may have gone on without this one. They
// may have finished since, so their exits then prove nothing.
func (j *job) mayBeTakenForDead() bool {
	j.accused = j.accused || j.presence.warned()
	return j.accused || j.worker.Stalled()
}

// findHostmates notes the ranks whose presence sockets this one can see. If such a socket
// is missing later, its rank has exited.
func (j *job) findHostmates() {
	for rank := range j.members {
		if m := &j.members[rank]; rank != j.rank && m.place.host == j.members[j.rank].place.host {
			m.hostmate = j.presence.find(m.address) == nil
		}
	}
}

// watchForExit looks for the presence socket of a missing rank on this host, at growing
// intervals, until it has gone or proofLimit has passed.
func (j *job) watchForExit(rank int) {
	m := &j.members[rank]
	if !m.hostmate || m.exited || m.watched {
		return
	}
	m.watched = true
	start := time.Now()
	var look func()
	look = func() {
		j.lock()
		defer j.unlock()
		switch waited := time.Since(start); {
		case len(j.comms) == 0 || m.exited:
		case tcpnet.Refused(j.presence.find(m.address)):
			if !j.mayBeTakenForDead() {
				j.confirmExit(rank)
			}
		case waited < proofLimit:
			time.AfterFunc(min(time.Millisecond+waited, 50*time.Millisecond), look)
		default:
			m.watched = false
		}
	}
	time.AfterFunc(0, look)
}

// warnHostmate tells a rank on this host that Shrink is about to go on without it. No
// connection may be left to say so, and it must not take this rank's later exit for a death.
func (j *job) warnHostmate(rank int) {
	if m := &j.members[rank]; m.hostmate && !m.warned {
		m.warned = true
		j.presence.warn(m.address)
	}
}

// confirmExit acts on proof that a rank has exited.
func (j *job) confirmExit(rank int) {
	m := &j.members[rank]
	if m.exited || rank == j.rank {
		return
	}
	m.exited = true
	if m.death != nil {
		j.spread(j.obituary(rank))
	}
	for _, c := range j.comms {
		if c.agreement != nil {
			c.agreement.review()
		}
	}
}

// closePresence follows the close of the worker. It takes the lock itself.
func (j *job) closePresence() {
	j.lock()
	defer j.unlock()
	j.presence.close()
	j.presence = nil
}
