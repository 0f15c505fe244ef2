package worker_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// awaitSnapshot waits until the worker is in a state.
func awaitSnapshot(s *side, reached func(worker.Snapshot) bool) {
	s.Helper()
	require.Eventually(s, func() bool { return reached(s.Worker.Snapshot()) }, testenv.Patience, time.Millisecond)
}

// handlerCounts returns how many handlers are running and waiting, over all peers.
func handlerCounts(snapshot worker.Snapshot) (running, waiting int) {
	for _, e := range snapshot.Endpoints {
		running, waiting = running+e.HandlersRunning, waiting+e.HandlersWaiting
	}
	return running, waiting
}

func awaitHandlers(s *side, wantRunning, wantWaiting int) {
	s.Helper()
	awaitSnapshot(s, func(snapshot worker.Snapshot) bool {
		running, waiting := handlerCounts(snapshot)
		return running == wantRunning && waiting == wantWaiting
	})
}

func TestCallCarriesItsDeadlineAndCancellation(t *testing.T) {
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		s := serve(t, lane, nil, func(s *side) []worker.Handler {
			return []worker.Handler{func(ctx context.Context, _ worker.Incoming) {
				deadline, _ := ctx.Deadline()
				s.Tell(deadline)
				<-ctx.Done()
				s.Tell(ctx.Err().Error())
			}}
		})
		for _, deadline := range []time.Time{time.Now().Add(time.Hour), {}} {
			ctx, cancel := context.WithCancel(context.Background())
			if !deadline.IsZero() {
				cancel()
				ctx, cancel = context.WithDeadline(context.Background(), deadline)
			}
			result := make(chan error)
			go func() { result <- errorOf(s.Endpoint.Call(ctx, 0, nil, nil, nil)) }()
			assert.WithinRange(t, testenv.Hear[time.Time](s.Pipe), deadline, deadline.Add(testenv.Patience))
			assert.Contains(t, s.Worker.Snapshot().String(), "call with 0 bytes to handler 0")
			cancel()
			err := <-result
			require.ErrorIs(t, err, context.Canceled)
			require.ErrorContains(t, err, "call to handler 0: the handler has not replied")
			s.Await(context.Canceled.Error())
		}
	})
}

func TestCallThatTimesOutSaysSoOnBothSides(t *testing.T) {
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		s := serve(t, lane, nil, func(s *side) []worker.Handler {
			return []worker.Handler{echoHandler, func(ctx context.Context, m worker.Incoming) {
				<-ctx.Done()
				assert.ErrorIs(s, context.Cause(ctx), context.DeadlineExceeded)
				m.Fail(ctx.Err())
			}}
		})
		for range 20 {
			ctx, cancel := context.WithTimeout(s.Context(), 2*time.Millisecond)
			require.ErrorIs(t, errorOf(s.Endpoint.Call(ctx, 1, nil, nil, nil)), context.DeadlineExceeded)
			cancel()
		}
		requireEcho(s, nil, []byte("next"))
	})
}

// Each handler replies only after its call has been given up, and with more than is eager.
func TestCallsThatAreGivenUpFreeTheirHandlers(t *testing.T) {
	const calls, size = 16, 1 << 20
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			release := make(chan struct{})
			register(s, nil, echoHandler, func(_ context.Context, m worker.Incoming) {
				<-release
				_ = m.Reply(context.Background(), pattern(1, size)) // it fails only if the cancellation has come
			})
			awaitHandlers(s, calls, 0)
			s.Meet("running")
			close(release)
			awaitHandlers(s, 0, 0)
			s.Reach("free")
		})
		s.Await("serving")
		var requests []endpoint.Request
		replies := make([]byte, calls*size)
		for i := range calls {
			requests = append(requests, s.Endpoint.ICall(1, nil, mem.Of(make([]byte, i%2*size)), mem.Of(replies[i*size:][:size])))
		}
		s.Await("running")
		for _, r := range requests {
			r.Cancel()
			require.ErrorIs(t, outcomeOf(s, r), context.Canceled)
		}
		s.Reach("running")
		s.Await("free")
		requireEcho(s, nil, []byte("next"))
		workertest.RequireBytes(t, make([]byte, len(replies)), replies)
		assert.Empty(t, s.Worker.Snapshot().Unmatched)
	})
}

// Some of the replies cross their cancellations.
func TestLateRepliesAreDropped(t *testing.T) {
	t.Parallel()
	processLanes(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			register(s, worker.Inline(), echoHandler, func(ctx context.Context, m worker.Incoming) {
				_ = m.Reply(ctx, pattern(1, 1<<(20*m.Header()[0]))) // it fails only if the cancellation has come
			})
			s.Await("done")
			awaitSnapshot(s, func(snapshot worker.Snapshot) bool { return len(snapshot.Pending) == 0 })
		})
		s.Await("serving")
		reply := make([]byte, 1<<20)
		for i := range scaled(200) {
			r := s.Endpoint.ICall(1, []byte{byte(i % 2)}, mem.Buffer{}, mem.Of(reply))
			time.Sleep(time.Duration(i%5) * time.Microsecond)
			r.Cancel()
			if err := outcomeOf(s, r); err != nil {
				require.ErrorIs(t, err, context.Canceled)
			}
			clear(reply[:8])
			requireEcho(s, nil, pattern(uint64(i), 8))
			require.Equal(t, make([]byte, 8), reply[:8])
		}
		assert.Empty(t, s.Worker.Snapshot().Unmatched)
		s.Reach("done")
		s.Peer.Wait()
	})
}

func TestOneClientCannotStarveTheOthers(t *testing.T) {
	const limit, flood = 8, 6000
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		flooder := workertest.NewRole(t, "flooder", lane, func(s *side) {
			requests := make([]endpoint.Request, flood)
			for i := range requests {
				requests[i] = s.Endpoint.INotify(1, nil, mem.Buffer{})
			}
			awaitSnapshot(s, func(snapshot worker.Snapshot) bool { return snapshot.MessagesSent > flood/2 })
			s.Send(1, nil) // a tagged message does not wait behind them
			require.NoError(s, endpoint.WaitAll(s.Context(), requests...))
		})
		modest := workertest.NewRole(t, "modest", lane, func(s *side) {
			requireEcho(s, nil, pattern(1, 1<<20))
			s.Reach("served")
		})

		w := workertest.New(t, lane, worker.WithMaxHandlers(limit))
		release, all := make(chan struct{}), make(chan struct{})
		var handled atomic.Int32
		require.NoError(t, w.Handle(0, echoHandler))
		require.NoError(t, w.Handle(1, func(context.Context, worker.Incoming) {
			<-release
			if handled.Add(1) == 3*flood {
				close(all)
			}
		}))
		for i, wantRunning := range []int{4, 6, 7} {
			s := flooder.Connect(w)
			s.Expect(1, nil)
			running, waiting := handlerCounts(w.Snapshot())
			assert.Equal(t, wantRunning, running)
			assert.Less(t, waiting, 4000*(i+1))
		}
		modest.Connect(w).Await("served")
		close(release)
		<-all
	})
	_, err := worker.New(worker.WithMaxHandlers(0))
	require.ErrorContains(t, err, "the least is 1")
}

func TestCallsEndWithTheirEndpoint(t *testing.T) {
	endings := map[string]struct {
		end  func(client *side)
		want error
	}{
		"the client closes": {func(s *side) { require.NoError(s, s.Endpoint.Close(s.Context())) }, endpoint.ErrClosed},
		"the server closes": {func(s *side) { s.Send(1, nil) }, endpoint.ErrPeerClosed},
		"the client aborts": {func(s *side) { s.Endpoint.Abort() }, endpoint.ErrAborted},
	}
	for name, ending := range endings {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			everyLane(t, func(t *testing.T, lane string) {
				s := pair(t, lane, func(s *side) {
					register(s, nil, func(ctx context.Context, m worker.Incoming) {
						<-ctx.Done()
						assert.ErrorContains(s, m.Reply(ctx, nil), "the reply is dropped")
					})
					awaitHandlers(s, 1, 2)
					s.Reach("busy")
					_, _ = s.Worker.Recv(s.Context(), nil, tagmatch.Tag(1).From(s.Endpoint.Peer())) // it fails if the client ends first
					require.NoError(s, s.Worker.Close(s.Context()))
				}, worker.WithMaxHandlers(1))
				s.Await("serving")
				var calls []endpoint.Request
				for range 3 {
					calls = append(calls, s.Endpoint.ICall(0, nil, mem.Buffer{}, mem.Buffer{}))
				}
				s.Await("busy")
				ending.end(s)
				for _, call := range calls {
					assertBlames(s, outcomeOf(s, call), ending.want)
				}
				s.Peer.Wait()
			})
		})
	}
}

func TestCloseReportsAHandlerThatDoesNotReturn(t *testing.T) {
	w, release := workertest.New(t, "self"), make(chan struct{})
	defer close(release)
	closing, stop := context.WithCancel(t.Context())
	defer stop()
	require.NoError(t, w.Handle(0, func(ctx context.Context, _ worker.Incoming) {
		<-ctx.Done()
		stop()
		<-release
	}))
	self, err := w.Connect(t.Context(), w.Address())
	require.NoError(t, err)
	require.NoError(t, self.Notify(t.Context(), 0, nil, nil))
	require.ErrorContains(t, w.Close(closing), "the handlers of 1 active message have not returned")
}

// A lateContext has a deadline, and has yet to notice that it has passed.
type lateContext struct {
	context.Context //nolint:containedctx // it is one
	deadline        time.Time
}

func (c lateContext) Deadline() (time.Time, bool) { return c.deadline, true }

func TestCallWhoseReplyRunsOutOfTimeReportsTheDeadline(t *testing.T) {
	t.Parallel()
	everyLane(t, func(t *testing.T, lane string) {
		const size = 1 << 20
		s := serve(t, lane, nil, func(*side) []worker.Handler {
			return []worker.Handler{func(ctx context.Context, m worker.Incoming) {
				<-ctx.Done()
				_ = m.Reply(ctx, make([]byte, size)) // the caller sees the result
			}}
		})
		_, err := s.Endpoint.Call(lateContext{s.Context(), time.Now()}, 0, nil, nil, make([]byte, size))
		if err != nil { // the reply may have been quicker than its cancellation
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		require.ErrorIs(t, errorOf(s.Endpoint.Call(endedContext(), 0, nil, nil, nil)), context.Canceled)
	})
}

func TestKilledCallerIsNoErrorOfTheServer(t *testing.T) {
	t.Parallel()
	processLanes(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			s.Await("serving")
			requireEcho(s, nil, pattern(1, 8))
			requireEcho(s, nil, pattern(1, 1<<20))
			s.Reach("served")
		})
		register(s, nil, echoHandler)
		s.Await("served")
		s.Peer.Kill()
		requireEnd(s, endpoint.ErrPeerFailed)
		require.NoError(t, s.Worker.Close(s.Context()))
	})
}
