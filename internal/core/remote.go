package core

import (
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
}

// A verdict is the result of an operation that ended while a link was using its buffer.
type verdict struct {
	reached bool
	err     error
}

// nextReceive returns the granted receive to work on next, or nil.
func (c *Session) nextReceive() *receive {
	if !c.remote.toRead.empty() && c.remote.reads < maxEachWay {
		return c.remote.toRead.first()
	}
	return c.in.pulling.first()
}

// nextSend returns the granted send to work on next, or nil.
func (c *Session) nextSend() *send {
	if !c.remote.toWrite.empty() && c.remote.writes < maxEachWay {
		return c.remote.toWrite.first()
	}
	return c.out.pushing.first()
}

// startRead begins the receive's next read, and returns the step if it has ended already.
func (r *receive) startRead() (ended rndv.Step) {
	c := r.msg.session
	race.Sync()
	step, pending, err := r.target().startRead()
	r.machine.Started(step)
	c.remote.reads++
	if pending {
		r.node.leave()
		return rndv.Step{}
	}
	if err == nil && endsTurn(step) {
		c.in.pulling.push(&r.node)
	}
	r.Transferred(err)
	return step
}

// Transferred ends a read.
func (r *receive) Transferred(err error) {
	c := r.msg.session
	race.Sync()
	c.remote.reads--
	c.schedule()
	r.machine.Ended(err == nil)
	switch {
	case r.verdict.reached:
		if r.owesStop {
			c.post(wire.Header(wire.Stop, r.msg.number, uint64(wire.Abandoned), 0))
		}
		r.endTransfer(r.verdict.err)
		return
	case r.msg.onDevice:
		c.recordDeviceResult(err)
	case err != nil:
		c.logFallback("read", err)
	}
	c.advance(r)
}

// stopRead asks the link to end a pending read, after which the receive completes with
// err. Later calls change nothing.
func (r *receive) stopRead(err error) {
	r.machine.Stop()
	if !r.verdict.reached {
		r.verdict = verdict{true, err}
		r.target().stopRead()
	}
}

// startWrite begins the send's next write, and returns the step if it has ended already.
func (s *send) startWrite() (ended rndv.Step) {
	c := s.session
	memory := c.primary.Memory
	step := s.machine.Next(memory.MaxTransferLen())
	race.Sync()
	pending, err := memory.StartTransfer(tl.Transfer{
		Access: tl.WriteAccess, Local: s.buf, Key: s.peerKey, LocalOffset: step.Offset, RemoteOffset: step.Offset, Len: step.Len,
	}, s)
	s.machine.Started(step)
	c.remote.writes++
	if pending {
		s.node.leave()
		return rndv.Step{}
	}
	if err == nil && endsTurn(step) {
		c.out.pushing.push(&s.node)
	}
	s.Transferred(err)
	return step
}

// Transferred ends a write.
func (s *send) Transferred(err error) {
	c := s.session
	race.Sync()
	c.remote.writes--
	c.schedule()
	s.machine.Ended(err == nil)
	if s.verdict.reached {
		// The receiver gave out a write key, and may be waiting to hear that it is not in use.
		c.post(wire.Header(wire.Cancel, s.number, 0, 0))
		s.finish(s.verdict.err)
		return
	}
	if err != nil {
		c.logFallback("write", err)
	}
	if s.node.in == nil {
		c.out.pushing.push(&s.node)
	}
}

// stopWrite is stopRead for a send.
func (s *send) stopWrite(err error) {
	if !s.verdict.reached {
		s.verdict = verdict{true, err}
		s.session.primary.Memory.StopTransfer(s)
		s.session.schedule()
	}
}

// reading reports whether a read into the receive's buffer is pending.
func (r *receive) reading() bool { return r.granted && r.machine.Busy() }

// writing reports whether a write from the send's buffer is pending.
func (s *send) writing() bool { return s.announced && s.machine.Busy() }

func (c *Session) logFallback(operation string, err error) {
	c.worker.config.Logger.Debug("one-sided "+operation+" failed; the rest goes in pieces",
		"peer", c.peer, "lane", c.lane, "error", err)
}
