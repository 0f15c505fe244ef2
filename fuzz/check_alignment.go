package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// startReduction is startInbound for a receive into a function, as a reduction posts.
func (s *fixture) startReduction() (transfer, endpoint.Request) {
	s.Helper()
	t := transfer{number: s.announcements, buffer: make([]byte, size)}
	handle := s.worker.Scope(0).IRecv(&worker.Receive{
		Selector: tagmatch.Tag(tag), Len: size, Consume: func(offset int, data []byte) { copy(t.buffer[offset:], data) },
	})
	s.link.Send(s.announcement(size, nil))
	require.Equal(s, t.number, s.link.ExpectKind(script.Grant).T)
	return t, handle
}

func alignmentChecks() []check {
	misaligned := func(variant string, from, to uint64) check {
		return violation("piece-alignment", variant, func(s *fixture) {
			t, _ := s.startReduction()
			s.sendViolation(t.piece(from, to))
		})
	}
	return []check{
		misaligned("start", 4, 12),
		misaligned("end", 8, 20),
		misaligned("start of the last", size-1, size),
		connected("legal", "a reduction's last piece is short", func(s *fixture) {
			t, handle := s.startReduction()
			s.link.Send(t.pieces(0, size)...)
			_, err := handle.Wait(s.ctx)
			require.NoError(s, err)
			workertest.RequireBytes(s, message(size), t.buffer)
		}),
	}
}
