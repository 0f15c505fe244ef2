package worker_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

func awaitDone(s *side, r endpoint.Request) {
	s.Helper()
	select {
	case <-r.Done():
	case <-s.Context().Done():
		s.Fatal(context.Cause(s.Context()))
	}
}

func isDone(r endpoint.Request) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

func TestRequestIsCollectedOnce(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for range 2 {
				s.Await("send")
				s.Send(1, []byte("abc"))
			}
		})
		buf := make([]byte, 3)
		recv := s.Worker.IRecv(buf, tagmatch.Tag(1))
		assert.False(t, recv.Test())
		assert.False(t, isDone(recv))
		assert.Equal(t, recv.Done(), recv.Done())
		s.Reach("send")
		awaitDone(s, recv)
		assert.True(t, recv.Test())

		recv.Cancel()
		status, err := recv.Wait(endedContext())
		require.NoError(t, err, "a result beats a cancellation")
		assert.Equal(t, endpoint.Status{Source: s.Endpoint.Peer(), Tag: 1, Len: 3}, status)

		// The next receive uses the same record, which the old request cannot touch.
		next := s.Worker.IRecv(buf, tagmatch.Tag(1))
		recv.Cancel()
		_, err = recv.Wait(s.Context())
		require.ErrorIs(t, err, endpoint.ErrCollected)
		assert.True(t, recv.Test())
		assert.True(t, isDone(recv))
		assert.False(t, next.Test())
		s.Reach("send")
		for !next.Test() {
			require.NoError(t, s.Context().Err())
		}
		assert.Equal(t, status, s.Wait(next))
	})
}

func TestZeroRequest(t *testing.T) {
	var r endpoint.Request
	r.Cancel()
	assert.True(t, r.Test())
	assert.True(t, isDone(r))
	_, err := r.Wait(t.Context())
	assert.ErrorContains(t, err, "zero value")
	assert.NoError(t, endpoint.WaitAll(t.Context()))
	assert.NoError(t, endpoint.WaitAll(endedContext(), r, r))
	i, _, err := endpoint.WaitAny(t.Context(), r)
	assert.Equal(t, -1, i)
	assert.Error(t, err)
}

func TestOneOfTwoWaitsGetsTheResult(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			s.Await("send")
			s.Send(1, nil)
		})
		recv, errs := s.Worker.IRecv(nil, tagmatch.Tag(1)), make(chan error)
		for range 2 {
			go func() {
				_, err := recv.Wait(s.Context())
				errs <- err
			}()
		}
		require.ErrorIs(t, <-errs, endpoint.ErrCollected)
		s.Reach("send")
		require.NoError(t, <-errs)
	})
}

func TestCancelWakesAWaitInAnotherGoroutine(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(*side) {})
		for _, delay := range []time.Duration{0, 50 * time.Microsecond, 5 * time.Millisecond} {
			for _, r := range []endpoint.Request{s.Worker.IRecv(nil, tagmatch.Any()), s.Endpoint.ISendSync(1, mem.Buffer{})} {
				time.AfterFunc(delay, r.Cancel)
				_, err := r.Wait(s.Context())
				require.ErrorIs(t, err, context.Canceled)
				require.NoError(t, s.Context().Err())
			}
		}
	})
}

func TestSynchronousSendWaitsForItsReceive(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for _, size := range []int{0, 8} {
				s.Expect(fenceTag, nil)
				s.Send(fenceTag, nil)
				s.Await("still pending")
				s.Expect(1, pattern(1, size))
			}
		})
		for _, size := range []int{0, 8} {
			send := s.Endpoint.ISendSync(1, mem.Of(pattern(1, size)))
			s.Send(fenceTag, nil)
			s.Expect(fenceTag, nil)
			require.False(t, send.Test())
			s.Reach("still pending")
			assert.Equal(t, endpoint.Status{Source: s.Worker.Address().Peer(), Tag: 1, Len: size}, s.Wait(send))
		}
	})
}

// spread runs a test with three sides that share a worker, and with three that
// have one each. Each peer answers a byte with that many bytes, until it gets 0.
func spread(t *testing.T, test func(t *testing.T, sides []*side)) {
	answer := func(s *side) {
		for buf := []byte{0}; ; {
			if s.Wait(s.Worker.IRecv(buf, tagmatch.Any())); buf[0] == 0 {
				return
			}
			s.Send(1, pattern(1, int(buf[0])))
		}
	}
	for name, shared := range map[string]bool{"one worker": true, "three workers": false} {
		t.Run(name, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				role := workertest.NewRole(t, "answerer", lane, answer)
				sides := []*side{role.Connect(workertest.New(t, lane))}
				for range 2 {
					w := sides[0].Worker
					if !shared {
						w = workertest.New(t, lane)
					}
					sides = append(sides, role.Connect(w))
				}
				test(t, sides)
				for _, s := range sides {
					s.Send(0, []byte{0})
				}
			})
		})
	}
}

// postToEach posts a receive of 8 bytes for each side's peer.
func postToEach(sides []*side) (reqs []endpoint.Request, bufs [][]byte) {
	for _, s := range sides {
		buf := make([]byte, 8)
		reqs, bufs = append(reqs, s.Worker.IRecv(buf, tagmatch.Any().From(s.Endpoint.Peer()))), append(bufs, buf)
	}
	return reqs, bufs
}

// askLater has a side's peer answer when the caller has had time to fall asleep.
func askLater(s *side, n byte) {
	time.AfterFunc(2*time.Millisecond, func() { s.Endpoint.ISend(0, []byte{n}) })
}

func TestWaitAll(t *testing.T) {
	spread(t, func(t *testing.T, sides []*side) {
		ctx := sides[0].Context()
		for round := range 50 {
			reqs, bufs := postToEach(sides)
			for i, s := range sides {
				if round%10 == i {
					askLater(s, 8)
				} else {
					reqs = append(reqs, endpoint.Request{}, s.Endpoint.ISend(0, []byte{8}))
				}
			}
			require.NoError(t, endpoint.WaitAll(ctx, reqs...))
			for _, buf := range bufs {
				require.Equal(t, pattern(1, 8), buf)
			}
			require.ErrorIs(t, endpoint.WaitAll(ctx, reqs...), endpoint.ErrCollected)
		}

		// A failure, and not the cancellations that follow it, is the result.
		reqs, _ := postToEach(sides)
		askLater(sides[1], 9)
		require.ErrorIs(t, endpoint.WaitAll(ctx, reqs...), endpoint.ErrTruncated)

		timed, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
		defer cancel()
		late, _ := postToEach(sides)
		require.ErrorIs(t, endpoint.WaitAll(timed, late...), context.DeadlineExceeded)

		for _, r := range append(reqs, late...) {
			_, err := r.Wait(ctx)
			require.ErrorIs(t, err, endpoint.ErrCollected)
		}
		for _, s := range sides { // none of them is still posted
			s.Send(0, []byte{3})
			s.Expect(1, pattern(1, 3))
		}
	})
}

func TestWaitAny(t *testing.T) {
	spread(t, func(t *testing.T, sides []*side) {
		ctx := sides[0].Context()
		reqs, bufs := postToEach(sides)
		timed, cancel := context.WithTimeout(ctx, 2*time.Millisecond)
		defer cancel()
		i, _, err := endpoint.WaitAny(timed, reqs...)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, -1, i)

		for _, want := range []int{2, 0} {
			askLater(sides[want], 8)
			i, status, err := endpoint.WaitAny(ctx, reqs...)
			require.NoError(t, err)
			require.Equal(t, want, i)
			assert.Equal(t, endpoint.Status{Source: sides[i].Endpoint.Peer(), Tag: 1, Len: 8}, status)
			assert.Equal(t, pattern(1, 8), bufs[i])
		}

		sides[1].Send(0, []byte{9})
		awaitDone(sides[1], reqs[1])
		i, status, err := endpoint.WaitAny(endedContext(), reqs...)
		require.ErrorIs(t, err, endpoint.ErrTruncated)
		assert.Equal(t, 1, i)
		assert.Equal(t, 9, status.Len)

		i, _, err = endpoint.WaitAny(ctx, reqs...)
		assert.Equal(t, -1, i)
		require.ErrorContains(t, err, "no request")
	})
}
