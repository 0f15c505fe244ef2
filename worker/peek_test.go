package worker_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestPeekLeavesItsMessageAndTryProbeClaimsIt(t *testing.T) {
	sizes := []int{0, 100, 1 << 20}
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for _, size := range sizes {
				s.Await("send")
				s.Send(1, []byte("for the posted receive"))
				s.Send(1, pattern(1, size))
			}
		})
		for _, size := range sizes {
			_, err := s.Worker.Peek(endedContext(), tagmatch.Any())
			require.ErrorIs(t, err, context.Canceled)
			_, found, err := s.Worker.TryProbe(tagmatch.Any())
			require.NoError(t, err)
			require.False(t, found)

			posted := s.Worker.IRecv(make([]byte, 50), tagmatch.Tag(1))
			s.Reach("send")
			want := endpoint.Status{Source: s.Endpoint.Peer(), Tag: 1, Len: size}
			for range 2 {
				status, err := s.Worker.Peek(s.Context(), tagmatch.Any())
				require.NoError(t, err)
				require.Equal(t, want, status)
			}
			assert.True(t, endpoint.TestAll(posted, endpoint.Request{}))
			s.Wait(posted)

			m, found, err := s.Worker.TryProbe(tagmatch.Tag(1))
			require.NoError(t, err)
			require.True(t, found)
			_, found, err = s.Worker.TryPeek(tagmatch.Any())
			require.NoError(t, err)
			assert.False(t, found, "the message is claimed")
			buf := make([]byte, m.Len)
			_, err = m.Recv(s.Context(), buf)
			require.NoError(t, err)
			workertest.RequireBytes(t, pattern(1, size), buf)
		}
	})
}
