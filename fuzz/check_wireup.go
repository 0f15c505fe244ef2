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

// dialAndProve has the peer dial the worker and complete the handshake.
func (s *fixture) dialAndProve() *script.Conn {
	s.Helper()
	c := s.peer.Dial(s.address)
	c.Prove(s.address)
	return c
}

// acceptAndVote has the peer accept the worker's connection, complete the handshake and vote.
func (s *fixture) acceptAndVote(vote byte) *script.Conn {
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
		return check{rule: "legal", variant: variant, play: func(s *fixture) {
			s.peer.Hello.ID = id
			s.connect()
			s.requireWorking()
		}}
	}
	acceptsWhenFree := func(variant string, id uint64) check {
		return check{rule: "legal", variant: variant, play: func(s *fixture) {
			s.peer.Hello.ID = id
			s.open(s.peer.Address())
			s.acceptAndVote(script.VoteBusy).ExpectEnd()
			s.exchangeCredit(s.acceptAndVote(script.VoteYes).Link(), ampleCredit)
			s.requireWorking()
		}}
	}
	declines := func(rule, variant string, vote byte, want error) check {
		return check{rule: rule, variant: variant, play: func(s *fixture) {
			s.open(s.peer.Address())
			s.acceptAndVote(vote).ExpectEnd()
			s.Log(s.requireEnd(want))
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
		{rule: "wireup-vote", variant: "from the dialer", play: func(s *fixture) {
			s.peer.Hello.ID = highestID
			c := s.dialAndProve()
			require.Equal(s, script.VoteYes, c.Vote(s.address.ID, 6))
			c.ExpectEnd()
			s.connect()
			s.requireWorking()
		}},
		{rule: "wireup-identity", play: func(s *fixture) {
			for _, s.peer.Hello.ID = range []uint64{0, s.address.ID} {
				s.dialAndProve().ExpectEnd()
			}
		}},
		{rule: "wireup-lane", play: func(s *fixture) {
			s.peer.Hello.Purpose = "nosuchlane"
			c := s.dialAndProve()
			require.Equal(s, script.VoteNoLane, c.Vote(s.address.ID, script.VoteYes))
			c.ExpectEnd()
		}},
		connected("wireup-busy", "", func(s *fixture) {
			s.requireWorking()
			c := s.dialAndProve()
			require.Equal(s, script.VoteBusy, c.Vote(s.address.ID, script.VoteYes))
			c.ExpectEnd()
			s.requireWorking()
		}),
		check{rule: "wireup-time", play: func(s *fixture) { s.dialAndProve().ExpectEnd() }}.withTimeLimit("TAGWIRE_CONNECT_TIMEOUT", "50ms"),
	}
}
