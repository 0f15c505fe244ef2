package worker_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

func TestReceivesBelongToTheWorker(t *testing.T) {
	roles := make([]*workertest.Role, len(workertest.AllLanes))
	for i, lane := range workertest.AllLanes {
		roles[i] = workertest.NewRole(t, lane, lane, func(s *side) {
			s.Send(1, []byte(lane))
			s.Send(2, []byte(lane))
			s.Expect(3, []byte("to "+lane))
		})
	}
	w := workertest.New(t, "tcp", worker.WithLanes(workertest.AllLanes...))
	var s *side
	laneOf := map[tagmatch.PeerID]string{}
	for i, lane := range workertest.AllLanes {
		s = roles[i].Connect(w)
		require.Equal(t, []string{lane}, s.Endpoint.Lanes())
		laneOf[s.Endpoint.Peer()] = lane
	}

	buf := make([]byte, 16)
	for peer, lane := range laneOf {
		status := s.Wait(w.IRecv(buf, tagmatch.Tag(2).From(peer)))
		assert.Equal(t, endpoint.Status{Source: peer, Tag: 2, Len: len(lane)}, status)
		assert.Equal(t, lane, string(buf[:status.Len]))
	}
	for range roles {
		status := s.Wait(w.IRecv(buf, tagmatch.Any()))
		lane := laneOf[status.Source]
		delete(laneOf, status.Source)
		assert.EqualValues(t, 1, status.Tag)
		assert.Equal(t, lane, string(buf[:status.Len]))

		source, ok := w.Endpoint(status.Source)
		require.True(t, ok)
		s.Wait(source.ISend(3, []byte("to "+lane)))
	}
}

func TestSelectorsSeeEveryBitOfTheTag(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for bit := range 64 {
				s.Send(1<<bit, []byte{byte(bit)})
			}
		})
		s.Expect(1<<63, []byte{63})
		_, err := s.Worker.Recv(endedContext(), nil, tagmatch.Tag(0))
		require.ErrorIs(t, err, context.Canceled)
		_, err = s.Worker.Recv(endedContext(), nil, tagmatch.Any().From(tagmatch.PeerIDFrom(1)))
		require.ErrorIs(t, err, context.Canceled)

		buf := make([]byte, 1)
		for bit := 62; bit >= 0; bit-- {
			status := s.Wait(s.Worker.IRecv(buf, tagmatch.Masked(^uint64(0), 1<<bit)))
			require.EqualValues(t, 1<<bit, status.Tag)
			require.EqualValues(t, bit, buf[0])
		}
	})
}

// Each match here is with the entry that a scan would come to last, so a cost
// that grew with the queue would add up to billions of steps.
func TestDeepQueuesMatchFromTheFarEnd(t *testing.T) {
	depth := scaled(100_000)
	selector := func(s *side, i int) tagmatch.Selector {
		sel := tagmatch.Tag(uint64(i))
		if i%2 == 0 {
			sel = tagmatch.Masked(uint64(i), 1<<32-1)
		}
		if i%3 == 0 {
			sel = sel.From(s.Endpoint.Peer())
		}
		return sel
	}
	body := func(i int) []byte { return fmt.Appendf(nil, "%08d", i) }

	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			for range 2 {
				s.Await("ready")
				for i := range depth {
					require.NoError(s, s.Endpoint.Send(s.Context(), uint64(i), body(i)))
				}
				s.Send(fenceTag|1<<31, nil)
			}
		})
		var want []byte
		for i := range depth {
			want = append(want, body(i)...)
		}
		for _, posted := range []bool{true, false} {
			if !posted {
				s.Reach("ready")
				s.Expect(fenceTag|1<<31, nil)
			}
			got, reqs := make([]byte, len(want)), make([]endpoint.Request, depth)
			for i := depth - 1; i >= 0; i-- {
				reqs[i] = s.Worker.IRecv(got[8*i:][:8], selector(s, i))
			}
			if posted {
				s.Reach("ready")
				s.Expect(fenceTag|1<<31, nil)
			}
			require.NoError(t, endpoint.WaitAll(s.Context(), reqs...))
			workertest.RequireBytes(t, want, got)
		}
	})
}

func TestWorkerTalksToItself(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		w := workertest.New(t, lane)
		ep, err := w.Connect(t.Context(), w.Address())
		require.NoError(t, err)
		assert.Equal(t, w.Address().Peer(), ep.Peer())
		assert.Equal(t, []string{"self"}, ep.Lanes())

		s := &side{TB: t, Pipe: testenv.Alone(t), Worker: w, Endpoint: ep}
		for _, size := range []int{0, 1, 4000, 100_000, 3 << 20} {
			data := pattern(uint64(size), size)
			send := ep.ISend(1, data)
			s.Expect(1, data)
			s.Wait(send)

			got := make([]byte, size)
			recv := w.IRecv(got, tagmatch.Any().From(ep.Peer()))
			s.Send(2, data)
			assert.Equal(t, endpoint.Status{Source: ep.Peer(), Tag: 2, Len: size}, s.Wait(recv))
			workertest.RequireBytes(t, data, got)
		}
		for i := range 5000 { // more than its link holds
			s.Send(3, pattern(uint64(i), 100))
		}
		for i := range 5000 {
			s.Expect(3, pattern(uint64(i), 100))
		}
		assert.NoError(t, w.Close(s.Context()))
	})
}
