package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func probe(s *side, tag uint64) worker.Message {
	s.Helper()
	m, err := s.Worker.Probe(s.Context(), tagmatch.Tag(tag))
	require.NoError(s, err)
	return m
}

func TestProbeClaimsItsMessage(t *testing.T) {
	sizes := []int{0, 100, 1 << 20}
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for _, size := range sizes {
				s.Await("send")
				first := s.Endpoint.ISend(1, pattern(1, size))
				s.Send(1, []byte("second"))
				s.Wait(first)
			}
		})
		var used []worker.Message
		for _, size := range sizes {
			_, err := s.Worker.Probe(endedContext(), tagmatch.Any())
			require.ErrorIs(t, err, context.Canceled)
			s.Reach("send")
			m := probe(s, 1)
			require.Equal(t, endpoint.Status{Source: s.Endpoint.Peer(), Tag: 1, Len: size}, m.Status)
			s.Expect(1, []byte("second"))

			for _, old := range append(used, worker.Message{}) {
				_, err = old.Recv(s.Context(), nil)
				require.ErrorIs(t, err, endpoint.ErrCollected)
			}
			bad := mem.Of([]*int{nil})
			_, err = m.IRecvBuffer(bad).Wait(s.Context())
			require.ErrorIs(t, err, bad.Err(), "and the claim stands")

			buf := make([]byte, m.Len)
			status, err := m.Recv(s.Context(), buf)
			require.NoError(t, err)
			assert.Equal(t, m.Status, status)
			workertest.RequireBytes(t, pattern(1, size), buf)
			used = append(used, m)
		}
	})
}

func TestEmptyBufferDiscardsAProbedMessage(t *testing.T) {
	sizes := []int{100, 1 << 20}
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for _, size := range sizes {
				send := s.Endpoint.ISend(1, pattern(1, size))
				s.Send(fenceTag, nil)
				s.Wait(send)
			}
		})
		for _, size := range sizes {
			s.Expect(fenceTag, nil)
			m, err := s.Worker.Probe(endedContext(), tagmatch.Tag(1))
			require.NoError(t, err, "the message has arrived")
			status, err := m.Recv(s.Context(), nil)
			require.ErrorIs(t, err, endpoint.ErrTruncated)
			assert.Equal(t, size, status.Len)
		}
	})
}

func TestProbedMessageCanBeWithdrawn(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			send := s.Endpoint.ISend(1, pattern(1, 1<<20))
			s.Await("probed")
			_, err := send.Wait(endedContext())
			require.ErrorIs(s, err, context.Canceled)
			s.Send(1, []byte("next"))
		})
		m := probe(s, 1)
		s.Reach("probed")
		s.Expect(1, []byte("next"))
		status, err := m.Recv(s.Context(), make([]byte, m.Len))
		require.ErrorIs(t, err, endpoint.ErrAborted)
		assert.Equal(t, m.Status, status)
	})
}
