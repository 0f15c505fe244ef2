package fuzz

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

const maxRails = 64

var heartbeat = frame{Kind: script.Heartbeat}

// dialRail has the peer go through the handshake of a rail.
func (s *fixture) dialRail() *script.Conn {
	s.Helper()
	defer func(purpose string) { s.peer.Hello.Purpose = purpose }(s.peer.Hello.Purpose)
	s.peer.Hello.Purpose = "-rail"
	c := s.peer.Dial(s.address)
	require.NotZero(s, c.Prove(s.address).Features&(1<<1), "the worker's feature bit for rails")
	return c
}

// offeredRail returns a rail that the worker has taken, and the peer has not opened.
func (s *fixture) offeredRail() *script.Link {
	s.Helper()
	rail := s.dialRail().Link()
	first, _ := rail.Receive()
	require.Equal(s, heartbeat, first)
	return rail
}

func (s *fixture) openRail() *script.Link {
	s.Helper()
	rail, before := s.offeredRail(), len(workertest.Rails(s.endpoint))
	rail.Send(heartbeat)
	require.Eventually(s, func() bool { return len(workertest.Rails(s.endpoint)) > before }, script.Patience, time.Millisecond)
	return rail
}

func railChecks() []check {
	all := []check{
		connected("legal", "pieces on rails and on the link", func(s *fixture) {
			one, two := s.openRail(), s.openRail()
			t := s.startInbound(size, nil)
			one.Send(t.piece(2000, size))
			s.link.Send(t.piece(1000, 2000))
			two.Send(heartbeat, t.piece(0, 1000))
			s.requireReceived(t)
		}),
		connected("legal", "pieces trail the sender's ByeAck", func(s *fixture) {
			rail := s.openRail()
			t := s.startInbound(size, nil)
			s.link.Send(frame{Kind: script.Bye})
			s.link.ExpectKind(script.Bye)
			s.link.Send(frame{Kind: script.ByeAck})
			rail.Send(t.pieces(0, size)...)
			s.requireReceived(t)
			s.link.ExpectKind(script.ByeAck)
			require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerClosed), endpoint.ErrPeerFailed)
		}),
		connected("legal", "the worker's pieces take a rail", func(s *fixture) {
			rail := s.openRail()
			t := s.startOutbound(message(size))
			s.link.Send(t.control(script.Grant, 0, size))
			workertest.RequireBytes(s, message(size), rail.ExpectKind(script.Piece).Body)
			s.requireSuccess(t.request)
		}),
		connected("legal", "a rail ends unopened", func(s *fixture) {
			s.offeredRail().Close()
			s.openRail()
			s.requireWorking()
		}),
		{rule: "rail-link", variant: "none", play: func(s *fixture) { s.dialRail().ExpectEnd() }},
		connected("rail-link", "too many", func(s *fixture) {
			for range maxRails {
				s.offeredRail()
			}
			s.dialRail().ExpectEnd()
			s.requireWorking()
		}),
		violation("rail-kind", "Eager", func(s *fixture) {
			s.openRail().Send(frame{Kind: script.Eager, W1: tag})
			s.requireProtocolError()
		}),
		violation("rail-kind", "Piece first", func(s *fixture) {
			s.offeredRail().Send(s.expectFailure(s.startInbound(size, nil)).piece(0, 8))
			s.requireProtocolError()
		}),
		violation("rail-end", "", func(s *fixture) {
			s.startTransfers()
			s.requireWorking() // a link that is still writing may refuse the Abort
			s.openRail().Close()
			require.ErrorContains(s, s.requireEnd(endpoint.ErrPeerFailed), "the rail")
			require.Equal(s, []script.Kind{script.Abort}, s.link.ReadToEnd())
		}),
	}
	for i := range all {
		all[i].needs = onTCP
	}
	return all
}
