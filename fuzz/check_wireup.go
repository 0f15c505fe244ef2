package fuzz

import (
	"math"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
)

// IDs that decide which side votes first.
const (
	lowestID  = 1
	highestID = math.MaxUint64
)

// proved has the peer dial the worker and play the handshake.
func (s *scene) proved() *script.Conn {
	s.Helper()
	c := s.peer.Dial(s.address)
	c.Prove(s.address)
	return c
}

// answered has the peer accept the worker's connection, and play until it has voted.
func (s *scene) answered(vote byte) *script.Conn {
	s.Helper()
	c := s.peer.Accept()
	verdict, hello := c.Challenge()
	require.Equal(s, s.can.lane, hello.Purpose)
	c.Write(verdict...)
	c.Vote(hello.ID, vote)
	return c
}

func wireUpChecks() []check {
	dials := func(variant string, id uint64) check {
		return check{rule: "legal", variant: variant, play: func(s *scene) {
			s.peer.Hello.ID = id
			s.connect()
			s.works()
		}}
	}
	acceptsWhenFree := func(variant string, id uint64) check {
		return check{rule: "legal", variant: variant, play: func(s *scene) {
			s.peer.Hello.ID = id
			s.open(s.peer.Address())
			s.answered(script.VoteBusy).ExpectEnd()
			s.greet(s.answered(script.VoteYes).Link(), ampleCredit)
			s.works()
		}}
	}
	declines := func(rule, variant string, vote byte, want error) check {
		return check{rule: rule, variant: variant, play: func(s *scene) {
			s.open(s.peer.Address())
			s.answered(vote).ExpectEnd()
			s.Log(s.ends(want))
		}}
	}
	return []check{
		dials("lower ID dials", lowestID),
		dials("higher ID dials", highestID),
		acceptsWhenFree("lower ID is busy and then accepts", lowestID),
		acceptsWhenFree("higher ID is busy and then accepts", highestID),
		declines("legal", "vote of closed", script.VoteClosed, endpoint.ErrPeerClosed),
		declines("legal", "vote of no lane", script.VoteNoLane, endpoint.ErrPeerFailed),
		declines("legal", "vote of given up", script.VoteGivenUp, endpoint.ErrPeerFailed),
		declines("wireup-vote", "0 from the acceptor", 0, endpoint.ErrProtocol),
		declines("wireup-vote", "6 from the acceptor", 6, endpoint.ErrProtocol),
		{rule: "wireup-vote", variant: "from the dialer", play: func(s *scene) {
			s.peer.Hello.ID = highestID
			c := s.proved()
			require.Equal(s, script.VoteYes, c.Vote(s.address.ID, 6))
			c.ExpectEnd()
			s.connect()
			s.works()
		}},
		{rule: "wireup-identity", play: func(s *scene) {
			for _, s.peer.Hello.ID = range []uint64{0, s.address.ID} {
				s.proved().ExpectEnd()
			}
		}},
		{rule: "wireup-lane", play: func(s *scene) {
			s.peer.Hello.Purpose = "nosuchlane"
			c := s.proved()
			require.Equal(s, script.VoteNoLane, c.Vote(s.address.ID, script.VoteYes))
			c.ExpectEnd()
		}},
		connected("wireup-busy", "", func(s *scene) {
			s.works()
			c := s.proved()
			require.Equal(s, script.VoteBusy, c.Vote(s.address.ID, script.VoteYes))
			c.ExpectEnd()
			s.works()
		}),
		check{rule: "wireup-time", play: func(s *scene) { s.proved().ExpectEnd() }}.within("TAGWIRE_CONNECT_TIMEOUT", "50ms"),
	}
}
