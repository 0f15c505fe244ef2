package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

type frame = script.Frame

const (
	tag  = 7                // of the messages that checks send
	size = 3*tl.MinBody + 5 // of those that go by rendezvous
	// stallingSize is larger than any link can buffer, so that a transfer of this size lasts
	// while the peer does not read.
	stallingSize = 32 << 20
)

// message returns the first n bytes of what every message holds.
func message(n int) []byte { return workertest.Pattern(tag, n) }

// A transfer is a rendezvous, seen from both sides.
type transfer struct {
	number  uint64
	request endpoint.Request // the worker's
	buffer  []byte           // the worker's
	frame   frame            // the worker's Announce or Grant
}

func (t transfer) control(kind script.Kind, w1, w2 uint64) frame {
	return frame{Kind: kind, T: t.number, W1: w1, W2: w2}
}

func (t transfer) piece(from, to uint64) frame {
	return frame{Kind: script.Piece, T: t.number, W1: from, Body: message(int(to))[from:]}
}

// pieces returns a range of the message in frames that every lane can carry.
func (t transfer) pieces(from, to uint64) (frames []frame) {
	for ; from < to; from += tl.MinBody {
		frames = append(frames, t.piece(from, min(from+tl.MinBody, to)))
	}
	return frames
}

// announcement returns the peer's next Announce.
func (s *fixture) announcement(size uint64, key []byte) frame {
	s.announcements++
	return frame{Kind: script.Announce, T: s.announcements - 1, W1: tag, Body: script.AnnounceBody(size, 0, key)}
}

// startInbound has the peer announce a message, and the worker grant as much as fits.
func (s *fixture) startInbound(capacity int, key []byte) transfer {
	s.Helper()
	t := transfer{number: s.announcements, buffer: s.buffer(size)}
	t.request = s.worker.IRecv(t.buffer[:capacity], tagmatch.Tag(tag))
	s.link.Send(s.announcement(size, key))
	t.frame = s.link.ExpectKind(script.Grant)
	require.Equal(s, t.number, t.frame.T)
	require.EqualValues(s, capacity, t.frame.W2, "the end of the grant")
	return t
}

// startOutbound has the worker announce data.
func (s *fixture) startOutbound(data []byte) transfer {
	s.Helper()
	t := transfer{buffer: data, request: s.endpoint.ISendSync(tag, mem.Of(data))}
	t.frame = s.link.ExpectKind(script.Announce)
	t.number = t.frame.T
	require.EqualValues(s, tag, t.frame.W1)
	require.EqualValues(s, len(data), t.frame.Size())
	return t
}

// exposable returns a message in memory that a one-sided lane can expose.
func (s *fixture) exposable() []byte { return workertest.Fill(s.buffer(size), tag) }

// expose returns the peer's key for a buffer.
func (s *fixture) expose(b []byte, access tl.Access) []byte {
	s.Helper()
	link := s.link
	key, ok := link.OneSided.Expose(nil, mem.Of(b), access)
	require.True(s, ok)
	s.Cleanup(func() { link.OneSided.Revoke(key) })
	return key
}

// gather takes the pieces of a range of the worker's message into dst.
func (s *fixture) gather(t transfer, dst []byte, from, to uint64) {
	s.Helper()
	for missing := int(to - from); missing > 0; {
		f := s.link.NextPiece()
		require.Equal(s, t.number, f.T)
		require.True(s, len(f.Body) > 0 && from <= f.W1 && f.W1+uint64(len(f.Body)) <= to, "%v is outside [%d, %d)", f, from, to)
		missing -= copy(dst[f.W1:], f.Body)
	}
}

// requireReceived checks that a transfer has given the worker the whole message.
func (s *fixture) requireReceived(t transfer) {
	s.Helper()
	require.Equal(s, endpoint.Status{Source: s.endpoint.Peer(), Tag: tag, Len: size}, s.requireSuccess(t.request))
	workertest.RequireBytes(s, message(size), t.buffer)
}

// requireReceive has the worker receive a message from the peer.
func (s *fixture) requireReceive(tag uint64, want []byte) {
	s.Helper()
	got := make([]byte, len(want))
	status := s.requireSuccess(s.worker.IRecv(got, tagmatch.Tag(tag).From(s.endpoint.Peer())))
	require.Equal(s, len(want), status.Len)
	workertest.RequireBytes(s, want, got)
}

// requireWorking checks that a message gets through in each direction.
func (s *fixture) requireWorking() {
	s.Helper()
	s.link.Send(frame{Kind: script.Eager, W1: tag, Body: []byte("ping")})
	s.requireReceive(tag, []byte("ping"))
	sent := s.endpoint.ISend(tag, []byte("pong"))
	s.link.Expect(frame{Kind: script.Eager, W1: tag, Body: []byte("pong")})
	s.requireSuccess(sent)
}

// expectFailure records that a transfer must fail when the connection does.
func (s *fixture) expectFailure(t transfer) transfer {
	s.mustFail = append(s.mustFail, t.request)
	return t
}

// addPendingWork gives the worker a whole message, which must outlive the connection, and a
// receive that names the peer, which must fail with it.
func (s *fixture) addPendingWork() {
	s.Helper()
	s.expectFailure(transfer{request: s.worker.IRecv(nil, tagmatch.Tag(neverTag).From(s.endpoint.Peer()))})
	s.link.Send(frame{Kind: script.Eager, W1: earlierTag, Body: []byte("earlier")})
	s.holdsEarlier = true
	s.link.Sync()
}

// startTransfers starts a transfer in each direction. Both must fail when the connection does.
func (s *fixture) startTransfers() {
	s.Helper()
	s.expectFailure(s.startInbound(size, nil))
	s.expectFailure(s.startOutbound(s.exposable()))
}

// sendViolation checks that the connection works, sends the frames, and checks that the worker
// treats them as a protocol error.
func (s *fixture) sendViolation(frames ...frame) {
	s.Helper()
	s.link.Sync()
	s.link.Send(frames...)
	s.requireProtocolError()
}

// requireProtocolError checks everything that must follow a protocol error.
func (s *fixture) requireProtocolError() {
	s.Helper()
	s.Log(s.requireEnd(endpoint.ErrPeerFailed, endpoint.ErrProtocol))
	require.NotContains(s, s.link.ReadToEnd(), script.Abort)
	s.requireFailure(s.endpoint.ISend(tag, nil), endpoint.ErrProtocol)
}

// startClose calls Close on the endpoint in a goroutine. The result waits for the call.
func (s *fixture) startClose() (result func() error) {
	done := make(chan error, 1)
	go func() { done <- s.endpoint.Close(s.ctx) }()
	return func() error { return <-done }
}

// connected makes a check that starts on a new connection.
func connected(rule, variant string, play func(s *fixture)) check {
	return check{rule: rule, variant: variant, play: func(s *fixture) {
		s.connect()
		play(s)
	}}
}

// violation makes a check that starts on a connection with pending work.
func violation(rule, variant string, play func(s *fixture)) check {
	return connected(rule, variant, func(s *fixture) {
		s.addPendingWork()
		play(s)
	})
}

// onlyIf limits the check to some lanes.
func (c check) onlyIf(needs func(abilities) bool) check {
	c.needs = needs
	return c
}

// with gives the worker a setting.
func (c check) with(name, value string) check {
	c.options = append(c.options, worker.WithSetting(name, value))
	return c
}

// withTimeLimit gives the worker a short time limit.
func (c check) withTimeLimit(name, limit string) check {
	c.shortTimeLimit = true
	return c.with(name, limit)
}

// withRendezvous makes the worker use one form of rendezvous, on lanes that have it.
func (c check) withRendezvous(form string) check {
	return c.with("TAGWIRE_RENDEZVOUS", form).onlyIf(exposes)
}
