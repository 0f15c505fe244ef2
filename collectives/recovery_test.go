package collectives_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/tl/mem"
)

// awaitDeath returns once the rank has heard of a death.
func awaitDeath(r rank) {
	for len(r.FailedRanks()) == 0 && r.ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}

// The ranks next to the victim cancel their other transfer, and pause before Shrink.
func TestRecoveryLoopKeepsEveryHealthyRank(t *testing.T) {
	exchanges := map[string]func(r rank, out, in []byte, to, from int) error{
		"SendRecv": func(r rank, out, in []byte, to, from int) error {
			_, err := collectives.SendRecv(r.ctx, r.Comm, out, to, 0, in, from, 0)
			return err
		},
		"BatchSendRecv": func(r rank, out, in []byte, to, from int) error {
			return collectives.BatchSendRecv(r.ctx, r.Comm, collectives.SendTo(mem.Of(out), to, 0), collectives.RecvFrom(mem.Of(in), from, 0))
		},
	}
	processLanes(t, func(t *testing.T, lane string) {
		for name, exchange := range exchanges {
			t.Run(name, func(t *testing.T) {
				const size, victim = 5, 2
				ranks := job(t, lane, size, func(r rank) {
					out, in := make([]byte, 4<<20), make([]byte, 4<<20)
					to, from := (r.Rank()+1)%size, (r.Rank()+size-1)%size
					err := exchange(r, out, in, to, from)
					r.test.Reach("looping")
					for err == nil {
						err = exchange(r, out, in, to, from)
					}
					blames(r, err, victim, endpoint.ErrPeerFailed)
					time.Sleep(20 * time.Millisecond)
					shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, upTo(size, victim)...)
					r.Abort(nil)
					assert.NoError(r, shrunk.Close(r.ctx))
				})
				awaitAll(ranks, "looping")
				ranks[victim].Kill()
			})
		}
	})
}

// Rank 1 is waiting for rank 0, on the job's communicator or on one without the victim,
// when rank 0 hears of the death and gives up.
func TestWhatARankDoesAfterADeathIsPutDownToIt(t *testing.T) {
	const victim = 2
	long := make([]byte, 32<<20)
	for _, c := range []struct {
		name   string
		split  bool
		giveUp func(r rank, c *collectives.Comm, send collectives.Request)
		also   error
	}{
		{"it cancels", false, func(_ rank, _ *collectives.Comm, send collectives.Request) { send.Cancel() }, endpoint.ErrTruncated},
		{"it aborts", false, func(_ rank, c *collectives.Comm, _ collectives.Request) { c.Abort(nil) }, endpoint.ErrAborted},
		{"it aborts a child", true, func(_ rank, c *collectives.Comm, _ collectives.Request) { c.Abort(nil) }, endpoint.ErrAborted},
		{"it closes a child", true, func(r rank, c *collectives.Comm, send collectives.Request) {
			send.Cancel()
			assert.NoError(r, c.Close(r.ctx))
		}, endpoint.ErrPeerClosed},
	} {
		t.Run(c.name, func(t *testing.T) {
			processLanes(t, func(t *testing.T, lane string) {
				ranks := job(t, lane, 3, func(r rank) {
					defer r.Abort(nil)
					comm := r.Comm
					if c.split {
						comm = split(r.ctx, r, r.Comm, r.Rank()/victim, 0)
						defer comm.Abort(nil)
					}
					require.NoError(r, r.Barrier(r.ctx))
					r.test.Reach("ready")
					switch r.Rank() {
					case 0:
						send := comm.ISend(mem.Of(long), 1, 1)
						awaitDeath(r)
						c.giveUp(r, comm, send)
						if errors.Is(c.also, endpoint.ErrTruncated) { // it takes the place of the one withdrawn
							assert.NoError(r, collectives.Send(r.ctx, comm, []byte{1, 2}, 1, 0))
						}
					case 1:
						_, err := collectives.Recv(r.ctx, comm, []byte{0}, 0, 0)
						assert.ErrorIs(r, err, endpoint.ErrPeerFailed)
						assert.ErrorIs(r, err, c.also)
						if !c.split {
							blames(r, err, victim, endpoint.ErrPeerFailed)
						}
					default:
						r.test.Linger()
					}
					r.test.Reach("done")
					r.test.Linger()
				})
				awaitAll(ranks, "ready")
				ranks[victim].Kill()
				awaitAll(ranks[:victim], "done")
			})
		})
	}
}

// The death may come in a Split, or in the use or the Close of either child.
func TestWorkOnChildrenFailsWithErrPeerFailed(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		const size, victim = 5, 3
		work := func(r rank) error {
			child, err := r.Split(r.ctx, r.Rank()%2, 0)
			if err != nil {
				return err
			}
			defer child.Abort(nil)
			if err := child.Barrier(r.ctx); err != nil {
				return err
			}
			return child.Close(r.ctx)
		}
		ranks := job(t, lane, size, func(r rank) {
			err := work(r)
			r.test.Reach("looping")
			for err == nil {
				err = work(r)
			}
			assert.ErrorIs(r, err, endpoint.ErrPeerFailed)
			shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, upTo(size, victim)...)
			r.Abort(nil)
			assert.NoError(r, shrunk.Close(r.ctx))
		})
		awaitAll(ranks, "looping")
		ranks[victim].Kill()
	})
}

// Rank 3 is no neighbour of rank 0, which cannot tell whether it has closed or died.
func TestBatchCancelledForAnUnreachableRankSaysSo(t *testing.T) {
	comms, ctx := local(t, 6)
	require.NoError(t, comms[3].Close(ctx))
	err := collectives.BatchSendRecv(ctx, comms[0], collectives.SendTo(mem.Of(make([]byte, 32<<20)), 1, 0), collectives.SendTo(mem.Buffer{}, 3, 0))
	blames(t, err, 3, endpoint.ErrPeerFailed)
	for tag := range 2 {
		require.NoError(t, collectives.Send(ctx, comms[0], []byte{1, 2}, 1, tag))
	}
	_, err = collectives.Recv(ctx, comms[1], []byte{0, 0}, 0, 1) // so the first message has been withdrawn
	require.NoError(t, err)
	_, err = collectives.Recv(ctx, comms[1], []byte{0}, 0, 0)
	assert.ErrorIs(t, err, endpoint.ErrTruncated)
	blames(t, err, 3, endpoint.ErrPeerFailed)
}

func TestAbortAfterRecoveryIsNoDeath(t *testing.T) {
	ranks := job(t, "tcp", 3, func(r rank) {
		defer r.Abort(nil)
		r.test.Meet("joined")
		shrunk := shrinks(r.ctx, r, r.Comm, r.Comm, 0, 1)
		defer shrunk.Abort(nil)
		r.test.Meet("shrunk")
		if r.Rank() == 1 {
			err := shrunk.Barrier(r.ctx)
			blames(r, err, 0, endpoint.ErrAborted)
			assert.NotErrorIs(r, err, endpoint.ErrPeerFailed)
		}
	})
	awaitAll(ranks, "joined")
	ranks[2].Kill()
	survivors := []*testenv.Process{ranks[0], ranks[1]}
	for _, p := range survivors {
		p.Reach("joined")
	}
	awaitAll(survivors, "shrunk")
	for _, p := range survivors {
		p.Reach("shrunk")
	}
}
