package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/internal/workertest"
	"github.com/tagwire/tagwire/tl/mem"
)

// A copier takes in pieces where they lie, as a reduction does.
type copier []byte

func (copier) Admit(wire.Stamp, int) error       { return nil }
func (c copier) Consume(offset int, data []byte) { copy(c[offset:], data) }

// reducing is inbound for the sort of receive that only a collective posts.
func (s *scene) reducing() (transfer, request.Handle) {
	s.Helper()
	t := transfer{number: s.announcements, buffer: make([]byte, size)}
	c := (*peer.Conn)(s.endpoint)
	c.Hub().Lock()
	handle := c.StartGuarded(mem.Of(t.buffer), tag, copier(t.buffer)).Handle()
	c.Hub().Unlock()
	s.link.Send(s.announcement(size, nil))
	require.Equal(s, t.number, s.link.ExpectKind(script.Grant).T)
	return t, handle
}

func alignmentChecks() []check {
	askew := func(variant string, from, to uint64) check {
		return breach("piece-alignment", variant, func(s *scene) {
			t, _ := s.reducing()
			s.breaks(t.piece(from, to))
		})
	}
	return []check{
		askew("start", 4, 12),
		askew("end", 8, 20),
		askew("start of the last", size-1, size),
		connected("legal", "a reduction's last piece is short", func(s *scene) {
			t, handle := s.reducing()
			s.link.Send(t.pieces(0, size)...)
			_, err := handle.Wait(s.ctx)
			require.NoError(s, err)
			workertest.RequireBytes(s, message(size), t.buffer)
		}),
	}
}
