package fuzz

import (
	"context"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// endingTranscripts are the legal ways to end a transfer early, and a connection.
func endingTranscripts() []check {
	return []check{
		legal("peer cancels", playPeerCancels),
		legal("worker cancels a send", playCancelledSend),
		legal("worker cancels a receive", playCancelledReceive),
		legal("worker cancels a receive that is being written", playStopped).withRendezvous("write"),
		legal("peer stops", playPeerStops),
		legal("peer stops a write", playPeerStopsWrite).withRendezvous("read"),
		connected("legal", "worker closes", playWorkerCloses),
		connected("legal", "peer closes", playPeerCloses),
		connected("legal", "worker aborts", playWorkerAborts),
		violation("legal", "peer aborts", playPeerAborts),
		violation("legal", "peer vanishes", playPeerVanishes),
		connected("silence", "", playSilence).withTimeLimit("TAGWIRE_LIVENESS", "100ms"),
	}
}

func playPeerCancels(s *fixture) {
	s.link.Send(s.announcement(size, nil), frame{Kind: script.Cancel})
	s.link.Sync()
	t := s.startInbound(size, nil)
	s.link.Send(t.piece(0, 8), t.control(script.Cancel, 0, 0))
	s.requireFailure(t.request, endpoint.ErrAborted)
}

func playCancelledSend(s *fixture) {
	t := s.startOutbound(message(size))
	t.request.Cancel()
	s.requireFailure(t.request, context.Canceled)
	s.link.Expect(t.control(script.Cancel, 0, 0))
	s.link.Send(t.control(script.Grant, 0, size), t.control(script.Stop, script.Abandoned, 0)) // these were sent before the peer saw the Cancel
	s.link.Sync()
}

func playCancelledReceive(s *fixture) {
	t := s.startInbound(size, nil)
	t.request.Cancel()
	s.link.Expect(t.control(script.Stop, script.Abandoned, 0))
	s.requireFailure(t.request, context.Canceled)
	s.link.Send(t.pieces(0, size)...)
	s.link.Sync()
	workertest.RequireBytes(s, make([]byte, size), t.buffer)
}

func playStopped(s *fixture) {
	t := s.startWrite()
	t.request.Cancel()
	s.link.Expect(t.control(script.Stop, script.Abandoned, 0))
	s.link.Send(t.piece(0, 8))
	s.link.Sync()
	if t.request.Test() {
		require.True(s, s.link.Evicts, "the receive ended while the peer could write its buffer")
		require.Error(s, s.link.OneSided.Write(mem.Of(s.exposable()), t.frame.Body, 0, size), "a write after the receive had ended")
		workertest.RequireBytes(s, make([]byte, size), t.buffer)
	}
	s.link.Send(t.control(script.Cancel, 0, 0))
	s.requireFailure(t.request, context.Canceled)
}

func playPeerStops(s *fixture) {
	abandoned, refused := s.startOutbound(message(size)), s.startOutbound(message(size))
	s.link.Send(abandoned.control(script.Stop, script.Abandoned, 0), refused.control(script.Stop, script.Refused, 0))
	s.requireSuccess(abandoned.request)
	s.requireFailure(refused.request, endpoint.ErrPeerClosed)
}

// playPeerStopsWrite withholds a Release, so that the transfer lasts until the Stop.
func playPeerStopsWrite(s *fixture) {
	t := s.startOutbound(s.exposable())
	grant := t.control(script.Grant, 8, size)
	grant.Body = s.expose(s.buffer(size), tl.WriteAccess)
	s.link.Send(grant, t.control(script.Stop, script.Abandoned, 0))
	s.link.Expect(t.control(script.Cancel, 0, 0))
	s.requireSuccess(t.request)
}

func playWorkerCloses(s *fixture) {
	out := s.startOutbound(message(size))
	s.link.Send(s.announcement(size, nil))
	s.link.Sync()
	closed := s.startClose()
	s.link.Expect(frame{Kind: script.Stop, W1: script.Refused})
	s.link.Send(s.announcement(size, nil))
	s.link.Expect(frame{Kind: script.Stop, T: 1, W1: script.Refused})
	s.requireFailure(s.endpoint.ISend(tag, nil), endpoint.ErrClosed)

	s.link.Send(out.control(script.Grant, 0, size))
	s.gather(out, make([]byte, size), 0, size)
	s.link.Expect(frame{Kind: script.Bye})
	s.link.Send(frame{Kind: script.Eager, W1: tag, Body: []byte("last")}, frame{Kind: script.Bye})
	s.link.Expect(frame{Kind: script.ByeAck})
	require.NoError(s, s.endpoint.Context().Err(), "the endpoint ended before the peer's ByeAck")
	s.link.Send(frame{Kind: script.ByeAck})
	require.Empty(s, s.link.ReadToEnd())
	require.NoError(s, closed())
	require.NotErrorIs(s, s.requireEnd(endpoint.ErrClosed), endpoint.ErrPeerFailed)
	s.requireReceive(tag, []byte("last"))
}

func playPeerCloses(s *fixture) {
	out := s.startOutbound(message(size))
	s.link.Send(frame{Kind: script.Bye}, out.control(script.Grant, 0, size))
	s.gather(out, make([]byte, size), 0, size)
	s.requireSuccess(out.request)
	s.requireFailure(s.endpoint.ISend(tag, nil), endpoint.ErrPeerClosed)
	s.link.Expect(frame{Kind: script.Bye})
	s.link.Expect(frame{Kind: script.ByeAck})
	s.link.Send(frame{Kind: script.ByeAck})
	require.Empty(s, s.link.ReadToEnd())
	require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerClosed), endpoint.ErrPeerFailed)
}

func playWorkerAborts(s *fixture) {
	s.startTransfers()
	s.requireWorking() // a link that is still writing may refuse the Abort
	s.endpoint.Abort()
	require.Equal(s, []script.Kind{script.Abort}, s.link.ReadToEnd())
	s.Log(s.requireEnd(endpoint.ErrAborted))
}

func playPeerAborts(s *fixture) {
	s.startTransfers()
	s.link.Send(frame{Kind: script.Abort, Body: []byte("out of coffee")})
	cause := s.requireEnd(endpoint.ErrPeerFailed, endpoint.ErrAborted)
	require.ErrorContains(s, cause, "out of coffee")
	require.NotErrorIs(s, cause, endpoint.ErrProtocol)
	require.Empty(s, s.link.ReadToEnd())
}

func playPeerVanishes(s *fixture) {
	s.startTransfers()
	s.link.Close()
	require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerFailed), endpoint.ErrProtocol)
}

func playSilence(s *fixture) {
	s.expectFailure(transfer{request: s.worker.IRecv(nil, tagmatch.Any().From(s.endpoint.Peer()))})
	require.NotErrorIs(s, s.requireEnd(endpoint.ErrPeerFailed), endpoint.ErrProtocol)
	s.link.ReadToEnd()
}
