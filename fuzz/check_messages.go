package fuzz

import (
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// legal makes a transcript that leaves the connection working.
func legal(variant string, play func(s *fixture)) check {
	return connected("legal", variant, func(s *fixture) {
		play(s)
		s.requireWorking()
	})
}

func messageTranscripts() []check {
	return []check{
		legal("eager", playEager),
		legal("ignored frames and fields", playIgnored),
		legal("order across protocols", playOrder),
		legal("pieces to the worker", playPiecesIn),
		legal("pieces from the worker", playPiecesOut),
		legal("truncation", playTruncation),
		legal("read by the worker", playReadIn).withRendezvous("read"),
		legal("read that fails", func(s *fixture) { s.requireFallback([]byte("no key")) }).withRendezvous("read"),
		legal("write to the worker", playWriteIn).withRendezvous("write"),
		legal("read and write from the worker", playSharedOut).withRendezvous("read"),
		legal("write that fails", playFailedWriteOut).withRendezvous("write"),
		legal("top-ups", playTopUps),
		legal("early grant", playEarlyGrant),
		{rule: "legal", variant: "worker runs out of credit", play: playNoCredit},
		connected("legal", "worker has no room", playNoRoom).with("TAGWIRE_UNEXPECTED_LIMIT", "0"),
		{rule: "legal", variant: "heartbeats", play: playHeartbeats},
	}
}

func playEager(s *fixture) {
	for _, body := range [][]byte{nil, message(1), message(33), message(eagerLimit)} {
		f := frame{Kind: script.Eager, W1: 1<<64 - 1, Body: body}
		s.link.Send(f)
		s.requireReceive(f.W1, body)
		sent := s.endpoint.ISend(f.W1, body)
		s.link.Expect(f)
		s.requireSuccess(sent)
	}
}

func playIgnored(s *fixture) {
	s.link.Send(
		frame{Kind: script.Heartbeat, W1: 1, W2: 2},
		frame{Kind: script.Notice, Body: message(1024)},
		frame{Kind: script.Credit, W1: 1<<31 - 1 - ampleCredit},
		frame{Kind: script.Eager, T: 1<<56 - 1, W1: tag, W2: 1<<64 - 1, Body: []byte("scoped")},
		frame{Kind: script.Ask, W1: script.Cost(tl.MaxCopy), W2: 3},
	)
	require.EqualValues(s, script.Answered, s.link.ExpectKind(script.Credit).W2)
	require.GreaterOrEqual(s, s.link.Credit, script.Cost(tl.MaxCopy))
	got := make([]byte, len("scoped"))
	status := s.requireSuccess(s.worker.Scope(1<<56 - 1).IRecv(&worker.Receive{Buffer: mem.Of(got)}))
	require.Equal(s, endpoint.Status{Source: s.endpoint.Peer(), Tag: tag, Len: len(got), Immediate: 1<<64 - 1}, status)
	require.Equal(s, "scoped", string(got))
}

func playOrder(s *fixture) {
	s.link.Send(s.announcement(size, nil), frame{Kind: script.Eager, W1: tag, Body: []byte("second")})
	s.link.Sync()
	first := transfer{buffer: make([]byte, size)}
	first.request = s.worker.IRecv(first.buffer, tagmatch.Tag(tag))
	s.requireReceive(tag, []byte("second"))
	s.link.Expect(first.control(script.Grant, 0, size))
	s.link.Send(first.pieces(0, size)...)
	s.requireReceived(first)
}

func playPiecesIn(s *fixture) {
	t := s.startInbound(size, nil)
	require.Equal(s, t.control(script.Grant, 0, size), t.frame)
	pieces := t.pieces(0, size)
	slices.Reverse(pieces)
	s.link.Send(pieces...)
	s.requireReceived(t)
}

func playPiecesOut(s *fixture) {
	for number, to := range []uint64{size, size - 9, 0} {
		t, got := s.startOutbound(message(size)), make([]byte, to)
		require.EqualValues(s, number, t.number)
		s.link.Send(t.control(script.Grant, 0, to))
		s.gather(t, got, 0, to)
		workertest.RequireBytes(s, t.buffer[:to], got)
		s.requireSuccess(t.request)
	}
}

func playTruncation(s *fixture) {
	for _, capacity := range []int{size - 1, 0} {
		t := s.startInbound(capacity, nil)
		s.link.Send(t.pieces(0, uint64(capacity))...)
		s.requireFailure(t.request, endpoint.ErrTruncated)
		workertest.RequireBytes(s, append(message(size)[:capacity], make([]byte, size-capacity)...), t.buffer)
	}
}

// startRead has the worker read a whole message, and release it.
func (s *fixture) startRead() transfer {
	s.Helper()
	t := s.startInbound(size, s.expose(s.exposable(), tl.ReadAccess))
	require.Equal(s, t.control(script.Grant, size, size), t.frame)
	s.link.Expect(t.control(script.Release, size, 0))
	return t
}

func playReadIn(s *fixture) {
	t := s.startRead()
	s.link.Sync()
	require.False(s, t.request.Test(), "the receive ended before the sender had confirmed what was read")
	s.link.Send(t.control(script.Finish, 0, 0))
	s.requireReceived(t)
}

// requireFallback announces with a key that the worker cannot read by.
func (s *fixture) requireFallback(key []byte) {
	s.Helper()
	t := s.startInbound(size, key)
	s.link.Expect(t.control(script.Release, 0, 0))
	s.link.Send(t.control(script.Finish, 0, 0))
	s.link.Send(t.pieces(0, size)...)
	s.requireReceived(t)
}

// startWrite has the worker grant a whole message with a write key.
func (s *fixture) startWrite() transfer {
	s.Helper()
	t := s.startInbound(size, nil)
	require.NotEmpty(s, t.frame.Body, "the write key")
	return t
}

func playWriteIn(s *fixture) {
	for _, written := range []uint64{size, 100, 0} {
		t := s.startWrite()
		if written > 0 {
			require.NoError(s, s.link.OneSided.Write(mem.Of(s.exposable()), t.frame.Body, 0, int(written)))
		}
		s.link.Send(append(t.pieces(written, size), t.control(script.Finish, written, 0))...)
		s.requireReceived(t)
	}
}

// playSharedOut reads one third, has one written, and asks for one in pieces.
func playSharedOut(s *fixture) {
	const read, from = 1000, 2000
	t, got := s.startOutbound(s.exposable()), s.buffer(size)
	grant := t.control(script.Grant, from, size)
	grant.Body = s.expose(got, tl.WriteAccess)
	s.link.Send(grant)
	require.NoError(s, s.link.OneSided.Read(mem.Of(got), t.frame.ReadKey(), 0, read))
	s.link.Send(t.control(script.Release, read, 0))
	s.gather(t, got, read, from)
	s.link.Expect(t.control(script.Finish, size-from, 0))
	s.requireSuccess(t.request)
	workertest.RequireBytes(s, t.buffer, got)
}

func playFailedWriteOut(s *fixture) {
	t, got := s.startOutbound(s.exposable()), make([]byte, size)
	s.link.Send(frame{Kind: script.Grant, T: t.number, W2: size, Body: []byte("no key")})
	s.gather(t, got, 0, size)
	s.link.Expect(t.control(script.Finish, 0, 0))
	s.requireSuccess(t.request)
	workertest.RequireBytes(s, t.buffer, got)
}

func playTopUps(s *fixture) {
	f := frame{Kind: script.Eager, W1: tag, Body: message(eagerLimit)}
	for s.link.Credit >= script.Cost(eagerLimit) {
		s.link.Send(f)
		s.requireReceive(tag, f.Body)
	}
	topUp, _ := s.link.Receive()
	require.Equal(s, frame{Kind: script.Credit, W1: topUp.W1, W2: script.TopUp}, topUp)
	require.Positive(s, topUp.W1)
}

func playNoCredit(s *fixture) {
	f := frame{Kind: script.Eager, W1: tag, Body: message(17)}
	ask := frame{Kind: script.Ask, W1: script.Cost(17)}
	s.begin(s.peer.WireUp(s.address).Link(), ask.W1-1)
	s.link.Sync()
	sent := s.endpoint.ISend(tag, f.Body)
	s.link.Expect(ask)
	s.link.Send(frame{Kind: script.Credit, W1: 1, W2: script.Answered})
	s.link.Expect(f)
	s.requireSuccess(sent)

	t := transfer{request: s.endpoint.ISend(tag, f.Body)}
	s.link.Expect(ask)
	s.link.Send(frame{Kind: script.Credit, W2: script.Exhausted})
	require.Equal(s, script.AnnounceBody(17, script.Short, nil), s.link.ExpectKind(script.Announce).Body)
	s.link.Send(t.control(script.Grant, 0, 17))
	s.link.Expect(t.piece(0, 17))
	s.requireSuccess(t.request)

	s.link.Send(frame{Kind: script.Credit})
	s.link.Sync()
	s.endpoint.ISend(tag, f.Body)
	s.link.Expect(ask)
}

// grantEarly has the peer announce a short message, which the worker grants when it receives the one before.
func (s *fixture) grantEarly() transfer {
	announce := s.announcement(17, nil)
	announce.Body = script.AnnounceBody(17, script.Short, nil)
	s.link.Send(frame{Kind: script.Eager, W1: tag}, announce)
	s.link.Sync()
	s.requireSuccess(s.worker.IRecv(nil, tagmatch.Tag(tag)))
	t := transfer{number: announce.T}
	s.link.Expect(t.control(script.Grant, 0, 17))
	return t
}

func playEarlyGrant(s *fixture) {
	s.link.Send(s.grantEarly().piece(0, 17))
	s.link.Sync()
	got := make([]byte, 17)
	s.requireSuccess(s.worker.IRecv(got, tagmatch.Tag(tag)))
	require.Equal(s, message(17), got)
}

func playNoRoom(s *fixture) {
	s.link.Send(frame{Kind: script.Ask, W1: script.Cost(0)})
	s.link.Expect(frame{Kind: script.Credit, W2: script.Exhausted})
	playPiecesIn(s)
}

func playHeartbeats(s *fixture) {
	s.peer.Hello.Liveness = 100e6
	s.connect()
	for range 3 {
		f, _ := s.link.Receive()
		require.Equal(s, frame{Kind: script.Heartbeat}, f)
	}
}
