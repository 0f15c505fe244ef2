package collectives

import (
	"context"
	"errors"
	"os"
	"slices"
	"syscall"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/tcpnet"
	"github.com/tagwire/tagwire/tl"
)

// errMayLive marks the failure of a rank that was not seen to exit.
var errMayLive = errors.New("a rank that was given up may be alive")

// unanswered are the errors that say nothing of whether a peer is there.
var unanswered = [...]error{
	context.DeadlineExceeded, os.ErrDeadlineExceeded, syscall.ETIMEDOUT, syscall.EHOSTUNREACH, syscall.ENETUNREACH, syscall.EMFILE,
}

// partingOf returns why a connection has ended, marked unless that shows the peer
// to be gone for good. A peer that gives this rank up closes the link just as one
// that exits does, so a close counts only if the two were in touch until then.
func (w *world) partingOf(conn *peer.Conn) error {
	err := withoutPeer(context.Cause(conn.Context()))
	local := w.members[w.ranks[conn.Peer()]].place.host == w.members[w.rank].place.host
	refused := tcpnet.Refused(err) || local && errors.Is(err, tl.ErrNotHere)
	gone := conn.Lane() != "" || errors.Is(err, fault.ErrPeerClosed) || refused || tcpnet.Cut(err)
	if !gone || conn.FellSilent() || w.mayBeTakenForDead() || errors.Is(err, fault.ErrProtocol) ||
		slices.ContainsFunc(unanswered[:], func(target error) bool { return errors.Is(err, target) }) {
		return fault.As(errMayLive, err)
	}
	return err
}

// mayBeTakenForDead reports whether other ranks may have gone on without this one.
func (w *world) mayBeTakenForDead() bool { return w.accused || w.hub.Lapsed() }

// castOut acts on the news of this rank's own death.
func (w *world) castOut(err error) {
	if w.outcast != nil {
		return
	}
	w.accused = true
	w.outcast = fault.Newf(fault.ErrAborted, "the other ranks have given this one up for dead: %s", err.Error())
	for _, c := range w.comms {
		c.regroup()
	}
}

// onGhost takes a notice from a rank that was given up for dead. It will think the
// same of others, so it is not believed, but it is told. Farewells go on as usual:
// the connection is alive, so nothing else would end the wait of a Close.
func (w *world) onGhost(n notice, sender int, from *peer.Conn) {
	switch n.kind {
	case farewell:
		w.onFarewell(n, sender, from)
	case farewellHeard:
		w.onFarewellHeard(n, from)
	}
	if n.kind != died {
		from.Notify(w.obituary(sender).marshal())
	} else if int(n.rank) == w.rank {
		w.accused = true
	}
}

func (w *world) obituary(rank int) notice {
	return notice{kind: died, rank: uint32(rank)}.withError(w.members[rank].death)
}

// regroup follows the loss of a rank. Once one has died, each of the others stays
// connected to the next that is left. They form a ring however many die, so every
// death is seen and the news gets round.
func (c *Comm) regroup() {
	if c.failure != nil {
		for i := 1; i < c.Size(); i++ {
			rank := (c.rank + i) % c.Size()
			if m := &c.world.members[c.members[rank]]; m.death == nil && m.parting == nil && !c.left[rank] {
				c.conn(rank)
				break
			}
		}
	}
	if c.agreement != nil {
		c.agreement.review()
	}
}

// brief repeats the deaths in the communicator, and the break that followed, for a
// rank that may have had no connection to hear of them on.
func (c *Comm) brief(conn *peer.Conn) {
	if c.failure == nil {
		return
	}
	for _, m := range c.members {
		if c.world.members[m].death != nil {
			conn.Notify(c.world.obituary(m).marshal())
		}
	}
	if news, broken := c.world.news.broken[c.context()]; broken {
		conn.Notify(news.marshal())
	}
}
