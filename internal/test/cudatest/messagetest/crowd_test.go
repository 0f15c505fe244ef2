package messagetest

import (
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// Many messages are under way at once, behind streams that are released meanwhile. Some
// are too long for their buffers, and either side cancels some. The rest must not suffer.
func TestCancelsAndTruncationsInACrowd(t *testing.T) {
	type message struct {
		size, room             int
		cancelSend, cancelRecv bool
	}
	random := rand.New(rand.NewPCG(3, 4))
	messages := make([]message, testenv.Sized(60, 24))
	for i := range messages {
		size := 1 + random.IntN([]int{short, 100 << 10, 1 << 20}[i%3])
		messages[i] = message{size, []int{size, size, size / 2}[random.IntN(3)], random.IntN(5) == 0, random.IntN(5) == 0}
	}
	// post starts a request for each message, the later half behind a busy stream.
	post := func(s *side, start func(i int) endpoint.Request, cancel func(m message) bool) (requests []endpoint.Request) {
		var release func()
		for i := range messages {
			if i == len(messages)/2 {
				release = s.hold()
			}
			requests = append(requests, start(i))
		}
		for i, r := range requests {
			if r.Test(); cancel(messages[i]) {
				r.Cancel()
			}
			if i == len(messages)*3/4 {
				release()
			}
		}
		return requests
	}
	each(t, processWays, func(t *testing.T, _ *cudatest.Machine, w way) {
		s := w.pair(t, func(s *side) {
			var blocks []block
			for i, m := range messages {
				blocks = append(blocks, s.load(workertest.Pattern(uint64(i), m.size)))
			}
			s.sync()
			sends := post(s, func(i int) endpoint.Request { return blocks[i].send(uint64(i)) }, func(m message) bool { return m.cancelSend })
			for i, r := range sends {
				if messages[i].cancelRecv { // It may never be matched.
					r.Cancel()
				}
				if _, err := r.Wait(s.Context()); err != nil {
					require.ErrorIs(s, err, context.Canceled)
					require.True(s, messages[i].cancelSend || messages[i].cancelRecv, i)
				}
			}
			s.sync()
			s.sync()
		})
		var blocks []block
		for _, m := range messages {
			blocks = append(blocks, s.zeros(m.size+1))
		}
		s.sync()
		receives := post(s, func(i int) endpoint.Request { return blocks[i].first(messages[i].room).recv(uint64(i)) }, func(m message) bool { return m.cancelRecv })
		s.sync()
		for i, r := range receives {
			m := messages[i]
			if m.cancelSend { // It may never have begun.
				r.Cancel()
			}
			_, err := r.Wait(s.Context())
			got := blocks[i].read()
			workertest.RequireBytes(t, make([]byte, len(got)-m.room), got[m.room:])
			if errors.Is(err, context.Canceled) || errors.Is(err, endpoint.ErrAborted) {
				require.True(t, m.cancelSend || m.cancelRecv, "%d: %v", i, err)
				continue
			}
			if m.room < m.size {
				require.ErrorIs(t, err, endpoint.ErrTruncated, i)
			} else {
				require.NoError(t, err, i)
			}
			workertest.RequireBytes(t, workertest.Pattern(uint64(i), m.size)[:m.room], got[:m.room])
		}
		s.sync()
	})
}
