package fuzz

import (
	"crypto/rand"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/script"
)

// offerToReconnect gives the peer the feature bit and an introduction. The address in that has no
// listener, so the worker dials nobody.
func (s *fixture) offerToReconnect() {
	s.peer.Hello.Features |= script.Reconnects
	s.peer.Introduction.Address = script.Address{Version: 1, LocationVersion: 1, ID: s.peer.Hello.ID}.Bytes()
	rand.Read(s.peer.Introduction.Token[:])
	s.Cleanup(func() {
		if s.endpoint != nil { // it would wait for the peer to come back
			s.endpoint.Abort()
		}
	})
}

// redial drops the link, and returns it once the peer has another that it has not yet used.
func (s *fixture) redial() (old *script.Link) {
	s.Helper()
	old = s.link
	old.Close()
	s.link = s.peer.Redial(s.address)
	require.NotNil(s, s.link, "the worker has ended the session")
	return old
}

// resume replaces the link, and returns the worker's Resume.
func (s *fixture) resume() frame {
	s.Helper()
	old := s.redial()
	theirs, ok := s.link.TakeOver(old, s.announcements)
	require.True(s, ok, "the worker has dropped the new link")
	return theirs
}

// awaitAck returns the first Ack whose count covers all that the peer has sent.
func (s *fixture) awaitAck() frame {
	s.Helper()
	for {
		f, ok := s.link.Receive()
		require.True(s, ok, "the worker has dropped the link")
		if f.Kind == script.Ack && f.W1 == uint64(len(s.link.Kept)) {
			return f
		}
	}
}

// resumable makes a check that starts on a session that can reconnect.
func resumable(rule, variant string, play func(s *fixture)) check {
	return check{rule: rule, variant: variant, play: func(s *fixture) {
		s.offerToReconnect()
		s.connect()
		play(s)
	}}
}

// resumableViolation is [violation] for a session that can reconnect. A protocol error ends it for good.
func resumableViolation(rule, variant string, play func(s *fixture)) check {
	return resumable(rule, variant, func(s *fixture) {
		s.addPendingWork()
		play(s)
		s.requireProtocolError()
		require.Nil(s, s.peer.Redial(s.address))
	})
}
