package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
)

func tcpChecks() []check {
	// raw makes a check that writes to the stream past the peer's own framing.
	raw := func(rule, variant string, play func(s *fixture, c *script.Conn)) check {
		return check{rule: rule, variant: variant, needs: onTCP, play: func(s *fixture) {
			c := s.peer.WireUp(s.address)
			s.begin(c.Link(), ampleCredit)
			s.addPendingWork()
			s.startTransfers()
			play(s, c)
		}}
	}
	tooLong := func(variant string, length uint32) check {
		return raw("tcp-length", variant, func(s *fixture, c *script.Conn) {
			c.Write(script.StreamPrefix(frame{Kind: script.Piece}, length)...)
			s.requireProtocolError()
		})
	}
	cut := func(variant string, n int) check {
		return raw("tcp-end", variant, func(s *fixture, c *script.Conn) {
			c.Write(append(script.StreamPrefix(frame{Kind: script.Piece}, size), message(size)...)[:n]...)
			c.Close()
			require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerFailed), endpoint.ErrProtocol)
		})
	}
	return []check{
		raw("legal", "a byte at a time", func(s *fixture, c *script.Conn) {
			for _, b := range append(script.StreamPrefix(frame{Kind: script.Eager, W1: tag}, 40), message(40)...) {
				c.Write(b)
			}
			s.requireReceive(tag, message(40))
		}),
		tooLong("by one", script.MaxStreamBody+1),
		tooLong("by far", 1<<32-1),
		cut("between frames", 0),
		cut("in a header", 27),
		cut("in a body", 28+size-1),
	}
}
