package script

import (
	"slices"

	"github.com/stretchr/testify/require"
)

// The feature bits for sessions that outlive their links.
const (
	Reconnects = 1 << 3
	Resuming   = 1 << 4
)

// Sequenced reports whether frames of this kind are counted, and sent again if they are lost.
func (k Kind) Sequenced() bool {
	return !slices.Contains([]Kind{Grant, Piece, Release, Finish, Heartbeat, Abort, Ack, Resume, Regrant}, k)
}

// An Introduction is what the dialer of a session's first link adds to wire-up.
type Introduction struct {
	Token   [16]byte
	Address []byte
}

// Bytes returns the introduction as it is sent.
func (in Introduction) Bytes() []byte {
	return append(le.AppendUint16(in.Token[:], uint16(len(in.Address))), in.Address...)
}

// SessionKey returns the session's key, given that of the first link's acceptor.
func (in Introduction) SessionKey(key [32]byte) [32]byte {
	return [32]byte(sign(key[:], []byte("tagwire resume"), in.Token[:]))
}

func (c *Conn) introduce() {
	c.tb.Helper()
	in := &c.peer.Introduction
	if c.dialed {
		c.Write(in.Bytes()...)
		return
	}
	in.Token = [16]byte(c.Read(16))
	in.Address = c.Read(int(le.Uint16(c.Read(2))))
}

// Redial makes a new link for the session that the peer began with a worker. It returns nil if the
// worker has no such session.
func (p *Peer) Redial(to Address) *Link {
	p.tb.Helper()
	c, hello := p.Dial(to), p.Hello
	c.resuming = true
	hello.Features |= Resuming
	to.Key = p.Introduction.SessionKey(to.Key)
	if _, accepted := c.tryProof(to, hello); !accepted {
		c.ExpectEnd()
		return nil
	}
	vote := c.Vote(to.ID, VoteYes)
	if vote == VoteGivenUp {
		return nil
	}
	require.Equal(p.tb, VoteYes, vote, "the worker's vote")
	return c.Link()
}

// TakeOver has l go on from an earlier link: it exchanges Resume frames, and sends again what the
// worker lacks. It returns the worker's Resume, or false if the worker drops the link first.
func (l *Link) TakeOver(old *Link, announcements uint64) (theirs Frame, ok bool) {
	l.tb.Helper()
	l.Credit, l.Received, l.Kept = old.Credit, old.Received, old.Kept
	l.Send(Frame{Kind: Resume, W1: l.Received, W2: announcements})
	for theirs.Kind != Resume {
		theirs, ok = l.Receive()
		if !ok {
			return theirs, false
		}
		require.Contains(l.tb, []Kind{Resume, Heartbeat}, theirs.Kind, "a frame before the worker's Resume")
	}
	require.LessOrEqual(l.tb, theirs.W1, uint64(len(l.Kept)), "the count in the worker's Resume")
	return theirs, l.carrier.send(l.Kept[theirs.W1:]) == nil
}

// Lose counts frames as sent, as if the link had been cut while they were on their way.
func (l *Link) Lose(frames ...Frame) { l.Kept = append(l.Kept, frames...) }
