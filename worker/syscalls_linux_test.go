// Under the race detector each ISend starts a goroutine, whose system calls would be counted.
//go:build !race

package worker_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

func (t tally) all() (n int) {
	for _, calls := range t {
		n += calls
	}
	return n
}

// writes leaves out write itself, with which Go's runtime wakes its poller.
func (t tally) writes() int {
	return t[unix.SYS_SENDTO] + t[unix.SYS_SENDMSG] + t[unix.SYS_SENDMMSG] + t[unix.SYS_WRITEV]
}

// A volley is a number of messages of one size, which make a round.
type volley struct {
	messages, size int
	blocking       bool // Send, and not ISend and WaitAll
	answered       bool // the next round waits for the receiver
}

func (v volley) send(s *side, data []byte, reqs []endpoint.Request) error {
	for range v.messages {
		if !v.blocking {
			reqs = append(reqs, s.Endpoint.ISend(1, data))
		} else if err := s.Endpoint.Send(s.Context(), 1, data); err != nil {
			return err
		}
	}
	return endpoint.WaitAll(s.Context(), reqs...)
}

func (v volley) sendRounds(s *side, rounds int) error {
	data, reqs := make([]byte, v.size), make([]endpoint.Request, 0, v.messages)
	for round := range rounds {
		tracedRound.Store(uint64(round + 1))
		err := v.send(s, data, reqs)
		tracedRound.Store(0)
		if err == nil && v.answered {
			_, err = s.Worker.Recv(s.Context(), nil, tagmatch.Tag(2))
		}
		if err != nil {
			return err
		}
	}
	// A last round with a known call shows that a count of zero is not a blind tracer's.
	tracedRound.Store(uint64(rounds + 1))
	unix.Getppid()
	tracedRound.Store(0)
	return nil
}

// calls has another process send rounds of v, and returns how many calls of some
// kind its sending thread made in each, in rising order. Both sides poll without end,
// so the sender does its own work and leaves none to the background goroutine.
func (v volley) calls(t *testing.T, lane string, rounds int, kind func(tally) int) []int {
	s := pair(t, lane, func(s *side) {
		require.NoError(s, runTraced(s.Pipe, func() error { return v.sendRounds(s, rounds) }))
	}, noHeartbeats, worker.WithSetting("TAGWIRE_SPIN", "1h"))

	wait, buf := traceRounds(s, rounds+1), make([]byte, v.size)
	for range rounds {
		for range v.messages {
			status, err := s.Worker.Recv(s.Context(), buf, tagmatch.Tag(1))
			require.NoError(t, err)
			require.Equal(t, v.size, status.Len)
		}
		if v.answered {
			s.Send(2, nil)
		}
	}
	tallies, err := wait()
	require.NoError(t, err)
	require.Equal(t, 1, tallies[rounds][unix.SYS_GETPPID], "the known call")
	counts := make([]int, rounds)
	for i := range counts {
		counts[i] = kind(tallies[i])
	}
	slices.Sort(counts)
	t.Logf("calls a round: least %d, median %d, most %d", counts[0], counts[rounds/2], counts[rounds-1])
	return counts
}

func eitherSend(t *testing.T, test func(t *testing.T, blocking bool)) {
	t.Run("Send", func(t *testing.T) { test(t, true) })
	t.Run("ISend", func(t *testing.T) { test(t, false) })
}

// A sender that is held up for a millisecond must ring a doorbell, and the runtime
// makes calls of its own. Both only add, so the best round shows what messages need.
func TestSharedMemorySendsMakeNoSystemCall(t *testing.T) {
	eitherSend(t, func(t *testing.T, blocking bool) {
		counts := volley{messages: 32, size: 8, blocking: blocking}.calls(t, "shm", 200, tally.all)
		assert.Zero(t, counts[0])
	})
}

// The median leaves out the rounds that also ask for credit.
func TestShortTCPMessageTakesOneWrite(t *testing.T) {
	eitherSend(t, func(t *testing.T, blocking bool) {
		counts := volley{messages: 1, size: 8, blocking: blocking, answered: true}.calls(t, "tcp", 21, tally.writes)
		assert.Equal(t, 1, counts[len(counts)/2])
	})
}

// After the first such burst, all the messages go together. A burst that is held up
// for a millisecond begins anew, so the best round is the one to judge.
func TestTCPBurstSharesItsWrites(t *testing.T) {
	counts := volley{messages: 64, size: 8, answered: true}.calls(t, "tcp", 50, tally.writes)
	assert.LessOrEqual(t, counts[0], 1)
	assert.Positive(t, counts[len(counts)-1])
}

// Beside the announcement and the pieces, the limit has room for writes that
// come up short because the receiver is behind.
func TestLongTCPMessageTakesFewWrites(t *testing.T) {
	eitherSend(t, func(t *testing.T, blocking bool) {
		counts := volley{messages: 1, size: 1 << 20, blocking: blocking, answered: true}.calls(t, "tcp", 21, tally.writes)
		assert.LessOrEqual(t, counts[len(counts)/2], 8)
		assert.Positive(t, counts[len(counts)/2])
	})
}
