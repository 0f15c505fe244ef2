package collectives_test

import (
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

type particle struct {
	Position [3]float64
	ID       int32
}

func particles(from, n int) []particle {
	ps := make([]particle, n)
	for i := range ps {
		ps[i] = particle{[3]float64{float64(from), float64(i), 0.5}, int32(i)}
	}
	return ps
}

func TestSendRecvRoundARing(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 3, func(r rank) {
			right, left := (r.Rank()+1)%3, (r.Rank()+2)%3
			for _, n := range []int{0, 1, 1000, 100_000} {
				got := make([]particle, n+1)
				status, err := collectives.SendRecv(r.ctx, r.Comm, particles(r.Rank(), n), right, n, got, left, n)
				require.NoError(r, err)
				assert.Equal(r, collectives.Status{Source: left, Tag: n, Count: n}, status)
				assert.True(r, slices.Equal(particles(left, n), got[:n]))
			}
			if lanes := r.Lanes(right); lanes != nil { // it may have closed by now
				assert.Equal(r, []string{lane}, lanes)
			}
		})
	})
}

// Nine ranks, so that some senders are not rank 0's neighbours.
func TestWildcardsAndUnknownSizes(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		const size = 9
		job(t, lane, size, func(r rank) {
			if r.Rank() != 0 {
				require.NoError(r, collectives.Send(r.ctx, r.Comm, particles(r.Rank(), 500*r.Rank()), 0, math.MaxInt32-r.Rank()))
				return
			}
			var sources []int
			for range size - 1 {
				got, status, err := collectives.RecvNew[particle](r.ctx, r.Comm, collectives.AnySource, collectives.AnyTag)
				require.NoError(r, err)
				from := status.Source
				assert.Equal(r, collectives.Status{Source: from, Tag: math.MaxInt32 - from, Count: 500 * from}, status)
				assert.True(r, slices.Equal(particles(from, 500*from), got))
				sources = append(sources, from)
			}
			assert.ElementsMatch(r, []int{1, 2, 3, 4, 5, 6, 7, 8}, sources)

			_, err := collectives.Recv(r.ctx, r.Comm, []byte{}, collectives.AnySource, 0)
			assert.ErrorIs(r, err, endpoint.ErrPeerClosed, "nobody is left to send")
		})
	})
}

func TestWildcardDoesNotSeeABarrier(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			got := []int32{0}
			wild := r.IRecv(mem.Of(got), collectives.AnySource, collectives.AnyTag)
			require.NoError(r, r.Barrier(r.ctx))
			require.NoError(r, collectives.Send(r.ctx, r.Comm, []int32{7}, 1-r.Rank(), 3))
			status, err := wild.Wait(r.ctx)
			require.NoError(r, err)
			assert.Equal(r, collectives.Status{Source: 1 - r.Rank(), Tag: 3, Count: 1}, status)
			assert.Equal(r, []int32{7}, got)
		})
	})
}

func TestMessagesOutliveTheirSender(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const size, sender = 8, 3 // not a neighbour of rank 0
		ranks := job(t, lane, size, func(r rank) {
			switch r.Rank() {
			case sender:
				require.NoError(r, collectives.Send(r.ctx, r.Comm, []int{42}, 0, 0))
			case 0:
				r.test.Await("sender gone")
				got := []int{0}
				_, err := collectives.Recv(r.ctx, r.Comm, got, sender, 0)
				require.NoError(r, err)
				assert.Equal(r, 42, got[0])
				_, err = collectives.Recv(r.ctx, r.Comm, got, sender, 0)
				blames(r, err, sender, endpoint.ErrPeerClosed)
			}
		})
		ranks[sender].Wait()
		ranks[0].Reach("sender gone")
	})
}

func TestOneGoroutineDrivesEveryRank(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		const size, n = 5, 50_000
		comms, ctx := local(t, size, collectives.WithLanes(lane))
		got := make([][]particle, size)
		var reqs []collectives.Request
		for r, c := range comms {
			got[r] = make([]particle, n)
			reqs = append(reqs, c.ISend(mem.Of(particles(r, n)), (r+2)%size, 0), c.IBarrier(), c.IRecv(mem.Of(got[r]), (r+3)%size, 0))
		}
		require.NoError(t, collectives.WaitAll(ctx, reqs...))
		for r, c := range comms {
			assert.True(t, slices.Equal(particles((r+3)%size, n), got[r]))
			assert.NoError(t, c.Close(ctx))
		}
	})
}

func TestWaitAllCancelsTheRestOnAnError(t *testing.T) {
	comms, ctx := local(t, 2)
	never := comms[0].IRecv(mem.Of([]byte{0}), 1, 1)
	short := comms[1].IRecv(mem.Of([]byte{0}), 0, 2)
	send := comms[0].ISend(mem.Of([]byte{1, 2}), 1, 2)
	require.ErrorIs(t, collectives.WaitAll(ctx, never, short, send), endpoint.ErrTruncated)
	_, err := never.Wait(ctx)
	assert.ErrorIs(t, err, endpoint.ErrCollected)

	require.NoError(t, collectives.Send(ctx, comms[1], []byte{9}, 0, 1))
	got, _, err := collectives.RecvNew[byte](ctx, comms[0], 1, 1)
	require.NoError(t, err)
	assert.Equal(t, []byte{9}, got, "the cancelled receive took the message")
}

func TestSynchronousSendWaitsForItsReceive(t *testing.T) {
	comms, ctx := local(t, 2)
	send := comms[0].ISendSync(mem.Of([]byte{1}), 1, 0)
	require.NoError(t, collectives.WaitAll(ctx, comms[0].IBarrier(), comms[1].IBarrier()))
	assert.False(t, send.Test())
	recv := comms[1].IRecv(mem.Of([]byte{0}), 0, 0)
	<-send.Done()
	i, _, err := collectives.WaitAny(ctx, collectives.Request{}, send)
	assert.Equal(t, 1, i)
	assert.NoError(t, err)
	assert.NoError(t, collectives.WaitAll(ctx, recv))
}

func TestNoRankAndOwnRank(t *testing.T) {
	comms, ctx := local(t, 1)
	c, buf := comms[0], []int{5}
	status, err := collectives.SendRecv(ctx, c, buf, collectives.NoRank, 0, buf, collectives.NoRank, 0)
	require.NoError(t, err)
	assert.Equal(t, collectives.Status{Source: collectives.NoRank, Tag: collectives.AnyTag}, status)

	status, err = collectives.SendRecv(ctx, c, []int{6}, 0, 4, buf, collectives.AnySource, 4)
	require.NoError(t, err)
	assert.Equal(t, collectives.Status{Source: 0, Tag: 4, Count: 1}, status)
	assert.Equal(t, []int{6}, buf)
}

func TestWrongLengthsAreReported(t *testing.T) {
	comms, ctx := local(t, 2)
	require.NoError(t, collectives.Send(ctx, comms[0], []int32{1, 2, 3}, 1, 0))
	got := make([]int32, 2)
	status, err := collectives.Recv(ctx, comms[1], got, 0, 0)
	assert.ErrorIs(t, err, endpoint.ErrTruncated)
	assert.Equal(t, 3, status.Count)
	assert.Equal(t, []int32{1, 2}, got)

	require.NoError(t, collectives.Send(ctx, comms[0], []byte{1, 2, 3, 4, 5}, 1, 0))
	_, err = collectives.Recv(ctx, comms[1], got, 0, 0)
	assert.ErrorContains(t, err, "5 bytes with tag 0, which is not a whole number of elements of 4 bytes")
}

func TestBadArguments(t *testing.T) {
	comms, ctx := local(t, 2)
	c, buf := comms[0], []byte{0, 0}
	recv := func(c *collectives.Comm, from, tag int) error {
		_, err := collectives.Recv(ctx, c, buf, from, tag)
		return err
	}
	sendRecv := func(data []byte, to, from int) error {
		_, err := collectives.SendRecv(ctx, c, data, to, 0, buf, from, 0)
		return err
	}
	_, _, pointers := collectives.RecvNew[string](ctx, c, 1, 0)
	for _, bad := range []struct {
		err  error
		want string
	}{
		{collectives.Send(ctx, c, buf, 2, 0), "rank 2: it is out of range, for the communicator has ranks 0 to 1"},
		{collectives.Send(ctx, c, buf, -2, 0), "rank -2: it is out of range"},
		{collectives.Send(ctx, c, buf, collectives.AnySource, 0), "cannot send to AnySource"},
		{collectives.Send(ctx, c, buf, 1, -1), "tag -1: it is out of range"},
		{collectives.Send(ctx, c, buf, 1, collectives.AnyTag), "tags run from 0 to 2147483647"},
		{collectives.Send(ctx, c, []*int{nil}, 1, 0), "pointer"},
		{collectives.Send(ctx, nil, buf, 1, 0), "the communicator is nil"},
		{recv(c, 2, 0), "rank 2: it is out of range"},
		{recv(c, 1, 1<<31), "tag 2147483648: it is out of range"},
		{recv(nil, 1, 0), "the communicator is nil"},
		{pointers, "pointer"},
		{sendRecv([]byte{1}, 1, 7), "rank 7: it is out of range"},
		{sendRecv(buf[1:], 1, 1), "overlap"},
	} {
		assert.ErrorContains(t, bad.err, bad.want)
	}

	require.NoError(t, collectives.Send(ctx, c, []byte{9}, 1, 0))
	got, _, err := collectives.RecvNew[byte](ctx, comms[1], 0, collectives.AnyTag)
	require.NoError(t, err)
	assert.Equal(t, []byte{9}, got, "a refused call sent something")

	require.NoError(t, c.Close(ctx))
	assert.ErrorIs(t, collectives.Send(ctx, c, buf, 1, 0), endpoint.ErrClosed)
	assert.ErrorIs(t, recv(c, 1, 0), endpoint.ErrClosed)
	assert.ErrorIs(t, c.Barrier(ctx), endpoint.ErrClosed)
	assert.NoError(t, c.Close(ctx))
}

func TestSendThenReceiveExplainsItsDeadlock(t *testing.T) {
	comms, ctx := local(t, 2, collectives.WithSetting("TAGWIRE_EAGER_LIMIT", "0"))
	each(comms, func(c *collectives.Comm) {
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		err := collectives.Send(ctx, c, []byte{1}, 1-c.Rank(), 6)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Regexp(t, `^with rank \d: on self: send of 1 bytes with tag 6: the peer posted no matching receive`, err)
	})
}

func TestMessagesDoNotAllocate(t *testing.T) {
	if testenv.Race {
		return // the detector makes sync.Pool drop things
	}
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 2, collectives.WithLanes(lane))
		data, buf := make([]float64, 4), make([]float64, 4)
		assert.Zero(t, testing.AllocsPerRun(200, func() {
			err := collectives.WaitAll(ctx, comms[1].IRecv(mem.Of(buf), collectives.AnySource, 0),
				comms[0].ISend(mem.Of(data), 1, 0), comms[0].ISend(mem.Of(data), collectives.NoRank, 0),
				comms[0].IBarrier(), comms[1].IBarrier())
			if err != nil {
				t.Error(err)
			}
			if _, err := collectives.SendRecv(ctx, comms[0], data, 0, 0, buf, 0, 0); err != nil {
				t.Error(err)
			}
		}))
	})
}
