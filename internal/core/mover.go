package core

import (
	"math"

	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// This file drives reads and writes on a link that does them in the background.
// While one is under way its machine is busy, and its operation cannot complete,
// whatever happens, until the link has let go of the buffer or has been closed.

// maxEachWay keeps reads and writes from crowding each other out.
const maxEachWay = tl.MaxTransfers / 2

type mover struct {
	link          tl.Mover // nil if the link is not one
	reads, writes int      // under way
	toRead        list[receive]
	toWrite       list[send]
}

// A verdict is the result of an operation that ended while its machine was busy.
type verdict struct {
	reached bool
	err     error
}

// pumpMover starts the reads and writes that are waiting, the oldest first.
func (c *Session) pumpMover() (o outcome) {
	m := &c.mover
	for ; m.reads < maxEachWay && !m.toRead.empty(); o |= moved {
		r := m.toRead.first()
		r.node.leave()
		step := r.machine.Next(math.MaxInt)
		r.machine.Started(step)
		m.reads++
		race.Sync()
		if err := m.link.StartRead(r.buf, r.msg.data, step.Offset, step.Len, r); err != nil {
			r.Transferred(err)
			o |= paused
		}
	}
	for ; m.writes < maxEachWay && !m.toWrite.empty(); o |= moved {
		s := m.toWrite.first()
		s.node.leave()
		step := s.machine.Next(math.MaxInt)
		s.machine.Started(step)
		m.writes++
		race.Sync()
		if err := m.link.StartWrite(s.buf, s.peerKey, step.Offset, step.Len, s); err != nil {
			s.Transferred(err)
			o |= paused
		}
	}
	return o
}

// Transferred ends a read.
func (r *receive) Transferred(err error) {
	c := r.msg.session
	race.Sync()
	c.mover.reads--
	c.schedule()
	r.machine.Ended(err == nil)
	if r.verdict.reached {
		r.endTransfer(r.verdict.err)
		return
	}
	if err != nil {
		c.fellBack("read", err)
	}
	c.advance(r)
}

// Transferred ends a write.
func (s *send) Transferred(err error) {
	c := s.session
	race.Sync()
	c.mover.writes--
	c.schedule()
	s.machine.Ended(err == nil)
	if s.verdict.reached {
		// The receiver gave out a write key, and may be waiting to hear this.
		c.post(wire.Header(wire.Cancel, s.number, 0, 0))
		s.finish(s.verdict.err)
		return
	}
	if err != nil {
		c.fellBack("write", err)
	}
	c.out.pushing.push(&s.node)
}

// reading reports whether the link has the receive's buffer.
func (r *receive) reading() bool { return r.granted && r.machine.Busy() && r.msg.session.link != nil }

// writing reports whether the link has the buffer of a send that is pending.
func (s *send) writing() bool { return s.announced && s.machine.Busy() }

// interrupt stops a transfer, whose operation will then complete with err. The
// first verdict stands.
func (c *Session) interrupt(transfer tl.Completion, v *verdict, err error) {
	if !v.reached {
		*v = verdict{true, err}
		c.mover.link.Stop(transfer)
		c.schedule()
	}
}
