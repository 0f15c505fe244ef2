package messagetest

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
)

func TestASendFollowsItsStreamAndKeepsItsPlace(t *testing.T) {
	sizes := []int{short, long, short, long} // two into device memory, and two into the host's
	each(t, allWays, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			var blocks []block
			for _, n := range sizes {
				blocks = append(blocks, s.zeros(n))
			}
			other := newSide(s.Side).load(workertest.Pattern(1, long))
			release := s.hold()
			var sends []endpoint.Request
			for _, b := range blocks {
				s.gpu.Set(s.stream, b.address, b.len, 7)
				sends = append(sends, b.send(1))
			}
			s.Send(1, []byte("later"))
			s.Wait(other.send(2))
			s.Await("overtaken")
			release()
			require.NoError(s, endpoint.WaitAll(s.Context(), sends...))
		})
		blocks, host := []block{s.zeros(short), s.zeros(long)}, [][]byte{make([]byte, short), make([]byte, long)}
		receives := []endpoint.Request{
			blocks[0].recv(1), blocks[1].recv(1), s.Worker.IRecv(host[0], tagmatch.Tag(1)), s.Worker.IRecv(host[1], tagmatch.Tag(1)),
		}
		s.Expect(1, []byte("later"))
		s.expect(2, workertest.Pattern(1, long))
		for _, r := range receives {
			assert.False(t, r.Test())
		}
		s.Reach("overtaken")
		require.NoError(t, endpoint.WaitAll(s.Context(), receives...))
		for i, got := range [][]byte{blocks[0].read(), blocks[1].read(), host[0], host[1]} {
			workertest.RequireBytes(t, bytes.Repeat([]byte{7}, sizes[i]), got)
		}
		assert.Equal(t, w.cuda, s.Endpoint.Route().Way == endpoint.WayCopy)
	})
}

func TestAReceiveFollowsItsStream(t *testing.T) {
	each(t, allWays, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			s.Send(1, workertest.Pattern(1, short))
			sent := s.load(workertest.Pattern(1, long)).send(1)
			s.sync()
			s.Wait(sent)
		})
		blocks := []block{s.zeros(short), s.zeros(long)}
		release := s.hold()
		var receives []endpoint.Request
		for _, b := range blocks {
			s.gpu.Set(s.stream, b.address, b.len, 7) // would overwrite a message that came too soon
			receives = append(receives, b.recv(1))
		}
		s.sync()
		assert.False(t, receives[0].Test() || receives[1].Test())
		s.hold() // work that is queued later plays no part
		release()
		require.NoError(t, endpoint.WaitAll(s.Context(), receives...))
		for _, b := range blocks {
			workertest.RequireBytes(t, workertest.Pattern(1, b.len), b.read())
		}
	})
}

func TestASendThatWaitsForItsStreamIsCancelledAtOnce(t *testing.T) {
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			matched := s.zeros(long).recv(1)
			s.Reach("posted")
			require.ErrorIs(s, s.fails(matched), endpoint.ErrAborted)
			s.expect(1, workertest.Pattern(2, long))
		})
		cancelled, next := s.zeros(long), s.load(workertest.Pattern(2, long))
		s.Await("posted")
		release := s.hold()
		first, second := cancelled.send(1), next.send(1)
		assert.Contains(t, s.Worker.Snapshot().String(), "waits for its GPU stream")
		_, err := first.Wait(s.soon())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorContains(t, err, "the work on the buffer's stream has not finished")
		release()
		<-second.Done() // nobody polls, so the device must wake the worker
		s.Wait(second)
	})
}

func TestAReceiveThatWaitsForItsStreamIsCancelled(t *testing.T) {
	each(t, []way{staged, direct}, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			s.Send(1, workertest.Pattern(1, short))
			sent := s.load(workertest.Pattern(1, long)).send(1)
			s.sync()
			s.Wait(sent)
			s.Await("cancelled")
			s.Send(2, workertest.Pattern(2, short))
		})
		b := s.zeros(long)
		release := s.hold()
		eager, announced, unmatched := b.recv(1), b.recv(1), b.recv(2)
		s.sync()
		var needs []string
		for _, op := range s.Worker.Snapshot().Pending {
			needs = append(needs, string(op.WaitsFor))
		}
		assert.ElementsMatch(t, []string{"its GPU stream", "its GPU stream", "a matching message"}, needs)
		for _, r := range []endpoint.Request{eager, announced, unmatched} {
			r.Cancel()
		}
		require.ErrorIs(t, s.fails(unmatched), context.Canceled)
		for _, r := range []endpoint.Request{eager, announced} {
			err := s.fails(r)
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorContains(t, err, "is dropped since the work on the buffer's stream has not finished")
		}
		release()
		s.Reach("cancelled")
		s.expect(2, workertest.Pattern(2, short))
		workertest.RequireBytes(t, make([]byte, long), b.read())
	})
}
