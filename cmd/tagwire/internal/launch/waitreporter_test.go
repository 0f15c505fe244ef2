package launch

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// reportOnCycle returns the report on two ranks that wait for each other, and whose
// states change so after each answer.
func reportOnCycle(t *testing.T, change func(*stuck.State)) string {
	t.Parallel()
	root, err := bootstrap.NewRoot(t.Context(), "127.0.0.1:0", handshake.RandomKey(), nil)
	require.NoError(t, err)
	defer root.Close()
	info := root.Info()
	monitor, err := bootstrap.NewMonitor(info.Key, 2)
	require.NoError(t, err)
	defer monitor.Close()
	info.Monitor = monitor.Port()
	for rank := range 2 {
		state := stuck.State{Waits: []stuck.Wait{{Kind: stuck.Match, What: "a receive", Age: time.Minute, Peers: []int{1 - rank}, Awaited: true, Needed: true}}}
		enlistment, err := bootstrap.DialMonitor(t.Context(), info, rank, tcpnet.Network{}, func() []byte {
			defer change(&state)
			return state.Encode()
		})
		require.NoError(t, err)
		defer enlistment.Leave()
	}

	in, stop := startWaitReporter(monitor, Job{})
	defer stop()
	in.ask("")
	return string(<-in.reports)
}

// The ranks of a job that has just been continued have old waits, and may answer before
// they have looked at the messages that end them.
func TestACycleThatDissolvesIsNoDeadlock(t *testing.T) {
	report := reportOnCycle(t, func(s *stuck.State) { s.Waits[0].Age = time.Millisecond })
	assert.Contains(t, report, "rank 0: waiting 1ms for rank 1")
	assert.NotContains(t, report, "deadlock")
}

// Each rank may keep a goroutine in a receive, for a message that seldom comes.
func TestACycleAmongRanksAtWorkIsNoDeadlock(t *testing.T) {
	report := reportOnCycle(t, func(s *stuck.State) { s.Activity++ })
	assert.Contains(t, report, "ranks 0-1: still sending, so not every goroutine is blocked")
	assert.NotContains(t, report, "deadlock")
}

func TestADyingRankIsNotSaidToBeRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := &waitReporter{exits: map[int]string{}}
		time.AfterFunc(10*time.Millisecond, func() { in.exited(0, "was killed by SIGKILL") })
		assert.Equal(t, []stuck.Rank{
			{Absence: "killed by SIGKILL", Gone: true},
			{Absence: "closed every communicator, and still running", Gone: true},
		}, in.interpretAll(t.Context(), []bootstrap.Reply{{Presence: bootstrap.Left}, {Presence: bootstrap.Left}}))
	})
}

func TestASilentRankUnderADebuggerHoldsReportsBack(t *testing.T) {
	in := &waitReporter{debugged: []int{1}}
	silent, answered := bootstrap.Reply{Presence: bootstrap.Silent}, bootstrap.Reply{Presence: bootstrap.Answered, Body: stuck.State{}.Encode()}
	ranks := in.interpretAll(t.Context(), []bootstrap.Reply{answered, silent})
	assert.Equal(t, "stopped in the debugger", ranks[1].Absence)
	assert.True(t, in.heldByDebugger(ranks))
	assert.False(t, in.heldByDebugger(in.interpretAll(t.Context(), []bootstrap.Reply{silent, answered})))
}
