package core

import (
	"sync"

	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// This file reads and writes the peer's memory. While a transfer is pending its machine is
// busy, and its operation cannot complete until the link has ended it or has been closed.

// maxEachWay keeps reads and writes from crowding each other out.
const maxEachWay = tl.MaxTransfers / 2

// remote counts a session's pending transfers, and queues the operations that are over the limit.
type remote struct {
	reads, writes int
	toRead        list[receive]
	toWrite       list[send]

	revocations sync.WaitGroup // those that go on in the background
	revoking    list[send]     // the sends that have ended, and wait only for one of those
}

// A deferredResult is the result of an operation that ended while a link or the peer could
// still use its buffer.
type deferredResult struct {
	set bool
	err error
}

// nextReceive returns the granted receive to work on next, or nil.
func (sess *Session) nextReceive() *receive {
	if !sess.remote.toRead.empty() && sess.remote.reads < maxEachWay {
		return sess.remote.toRead.first()
	}
	return sess.in.active.first()
}

// nextSend returns the granted send to work on next, or nil.
func (sess *Session) nextSend() *send {
	if !sess.remote.toWrite.empty() && sess.remote.writes < maxEachWay {
		return sess.remote.toWrite.first()
	}
	return sess.out.active.first()
}

// startRead begins the receive's next read, and returns the step if it has ended already.
func (r *receive) startRead() (ended rndv.Step) {
	sess := r.msg.session
	race.Sync()
	step, pending, err := r.target().startRead()
	r.machine.Started(step)
	sess.remote.reads += r.readSlots()
	if pending {
		r.node.leave()
		return rndv.Step{}
	}
	if err == nil && endsTurn(step) {
		sess.in.active.push(&r.node)
	}
	r.Transferred(err)
	return step
}

// readSlots returns how much a pending read counts against maxEachWay. The device lane has
// limits of its own.
func (r *receive) readSlots() int {
	if r.msg.onDevice {
		return 0
	}
	return 1
}

// Transferred ends a read.
func (r *receive) Transferred(err error) {
	sess := r.msg.session
	race.Sync()
	sess.remote.reads -= r.readSlots()
	sess.schedule()
	r.machine.Ended(err == nil)
	switch {
	case r.deferred.set:
		if r.owesStop {
			sess.post(wire.Header(wire.Stop, r.msg.number, uint64(wire.Abandoned), 0))
		}
		r.endTransfer(r.deferred.err)
		return
	case r.msg.onDevice:
		sess.recordDeviceResult(err)
	case err != nil:
		sess.logFallback("read", err)
	}
	sess.advance(r)
}

// stopRead asks the link to end a pending read, after which the receive completes with
// err. Later calls change nothing.
func (r *receive) stopRead(err error) {
	r.machine.Stop()
	if !r.deferred.set {
		r.deferred = deferredResult{true, err}
		r.target().stopRead()
	}
}

// startWrite begins the send's next write, and returns the step if it has ended already.
func (s *send) startWrite() (ended rndv.Step) {
	sess := s.session
	memory := sess.primary.Memory
	step := s.machine.Next(memory.MaxTransferLen())
	race.Sync()
	pending, err := memory.StartTransfer(tl.Transfer{
		Access: tl.WriteAccess, Local: s.buf, Key: s.peerKey, LocalOffset: step.Offset, RemoteOffset: step.Offset, Len: step.Len,
	}, s)
	s.machine.Started(step)
	sess.remote.writes++
	if pending {
		s.node.leave()
		return rndv.Step{}
	}
	if err == nil && endsTurn(step) {
		sess.out.active.push(&s.node)
	}
	s.Transferred(err)
	return step
}

// Transferred ends a write.
func (s *send) Transferred(err error) {
	sess := s.session
	race.Sync()
	sess.remote.writes--
	sess.schedule()
	s.machine.Ended(err == nil)
	if s.deferred.set {
		// The receiver gave out a write key, and may be waiting to hear that it is not in use.
		sess.post(wire.Header(wire.Cancel, s.number, 0, 0))
		s.finish(s.deferred.err)
		return
	}
	if err != nil {
		sess.logFallback("write", err)
	}
	if s.node.in == nil {
		sess.out.active.push(&s.node)
	}
}

// stopWrite is stopRead for a send.
func (s *send) stopWrite(err error) {
	if !s.deferred.set {
		s.deferred = deferredResult{true, err}
		s.session.primary.Memory.StopTransfer(s)
		s.session.schedule()
	}
}

// reading reports whether a read into the receive's buffer is pending.
func (r *receive) reading() bool { return r.granted && r.machine.Busy() }

// writing reports whether a write from the send's buffer is pending.
func (s *send) writing() bool { return s.announced && s.machine.Busy() }

func (sess *Session) logFallback(operation string, err error) {
	sess.worker.config.Logger.Debug("one-sided "+operation+" failed; the rest goes in pieces",
		"peer", sess.peer, "lane", sess.lane, "error", err)
}
