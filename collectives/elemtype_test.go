package collectives_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

const typedTag = 7

// waysToSend send data from rank 0 to rank 1.
var waysToSend = map[string]func(r rank, data []float64) error{
	"Send": func(r rank, data []float64) error { return collectives.Send(r.ctx, r.Comm, data, 1, typedTag) },
	"ISend": func(r rank, data []float64) error {
		return collectives.WaitAll(r.ctx, r.ISend(mem.Of(data), 1, typedTag))
	},
	"ISendSync": func(r rank, data []float64) error {
		return collectives.WaitAll(r.ctx, r.ISendSync(mem.Of(data), 1, typedTag))
	},
	"second of a burst": func(r rank, data []float64) error {
		return collectives.BatchSendRecv(r.ctx, r.Comm, collectives.SendTo(mem.Buffer{}, 1, 99), collectives.SendTo(mem.Of(data), 1, typedTag))
	},
	"Concat": func(r rank, data []float64) error {
		return collectives.WaitAll(r.ctx, r.ISend(mem.Concat(mem.Of(data[:1]), mem.Of(data[1:])), 1, typedTag))
	},
}

// waysToReceive take a message from rank 0 on rank 1.
var waysToReceive = map[string]func(r rank, buf []int32) (collectives.Status, error){
	"Recv": func(r rank, buf []int32) (collectives.Status, error) {
		return collectives.Recv(r.ctx, r.Comm, buf, 0, typedTag)
	},
	"too short, from any source": func(r rank, buf []int32) (collectives.Status, error) {
		return collectives.Recv(r.ctx, r.Comm, buf[:1], collectives.AnySource, typedTag)
	},
	"Strided": func(r rank, buf []int32) (collectives.Status, error) {
		return r.IRecv(mem.Strided(buf, len(buf)/2, 1, 2), 0, typedTag).Wait(r.ctx)
	},
	"SendRecv": func(r rank, buf []int32) (collectives.Status, error) {
		return collectives.SendRecv(r.ctx, r.Comm, nil, collectives.NoRank, 0, buf, 0, typedTag)
	},
	"RecvNew": func(r rank, _ []int32) (collectives.Status, error) {
		got, status, err := collectives.RecvNew[int32](r.ctx, r.Comm, 0, typedTag)
		assert.Nil(r, got)
		return status, err
	},
	"BatchSendRecv": func(r rank, buf []int32) (collectives.Status, error) {
		return collectives.Status{Tag: typedTag}, collectives.BatchSendRecv(r.ctx, r.Comm, collectives.RecvFrom(mem.Of(buf), 0, typedTag))
	},
}

func TestMessageOfAnotherTypeIsRefused(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		job(t, lane, 2, func(r rank) {
			for _, count := range []int{2, 1 << 15} { // eager, and by rendezvous
				data := slices.Repeat([]float64{1.5}, count)
				for _, send := range slices.Sorted(maps.Keys(waysToSend)) {
					for _, receive := range slices.Sorted(maps.Keys(waysToReceive)) {
						what := fmt.Sprint(send, " and ", receive, " of ", count)
						require.NoError(r, r.Barrier(r.ctx), what)
						if r.Rank() == 0 {
							require.NoError(r, waysToSend[send](r, data), what)
							require.NoError(r, collectives.Send(r.ctx, r.Comm, data, 1, typedTag), what)
							continue
						}
						buf := make([]int32, 2*count)
						status, err := waysToReceive[receive](r, buf)
						require.ErrorIs(r, err, collectives.ErrMismatch, what)
						assert.ErrorContains(r, err, "rank 0 sent elements of type float64 with tag 7, and the receive is for int32", what)
						assert.Equal(r, collectives.Status{Tag: typedTag}, status, what)
						assert.Zero(r, slices.Max(buf), what)

						next, _, err := collectives.RecvNew[float64](r.ctx, r.Comm, 0, typedTag)
						require.NoError(r, err, what)
						assert.True(r, slices.Equal(data, next), what)
					}
				}
			}
		})
	})
}

// Messages that follow one another closely take the short cuts for rings.
func TestMessageOfAnotherTypeIsRefusedInARun(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		comms, ctx := local(t, 2, collectives.WithLanes(lane))
		for i := range 200 {
			require.NoError(t, collectives.Send(ctx, comms[0], []float64{1}, 1, 0))
			_, err := collectives.Recv(ctx, comms[1], []int64{0}, 0, 0)
			require.ErrorIs(t, err, collectives.ErrMismatch, "message %d", i)
		}
		for bad := range 16 {
			got, reqs := make([]int64, 16), make([]collectives.Request, 16)
			for i := range reqs {
				reqs[i] = comms[1].IRecv(mem.Of(got[i:i+1]), 0, 1+bad)
			}
			for i := range reqs {
				data := mem.Of([]int64{1})
				if i == bad {
					data = mem.Of([]float64{1})
				}
				require.NoError(t, collectives.WaitAll(ctx, comms[0].ISend(data, 1, 1+bad)))
			}
			require.ErrorIs(t, collectives.WaitAll(ctx, reqs...), collectives.ErrMismatch)
			assert.Zero(t, got[bad])
		}
	})
}

// sendAs sends count elements of one type, and receives them as another.
func sendAs[S, R any](ctx context.Context, comms []*collectives.Comm, count int) error {
	return collectives.WaitAll(ctx, comms[0].ISend(mem.Of(make([]S, count)), 1, 0), comms[1].IRecv(mem.Of(make([]R, 16*count)), 0, 0))
}

func TestWhichElementTypesMatch(t *testing.T) {
	type (
		position struct{ X, Y float32 }
		velocity position
		location struct{ Lat, Lon float32 }
		flag     uint8
		half     mem.Float16
	)
	comms, ctx := local(t, 2)
	for i, err := range []error{
		sendAs[float64, byte](ctx, comms, 2), sendAs[byte, float64](ctx, comms, 8), sendAs[position, flag](ctx, comms, 2),
		sendAs[celsius, float32](ctx, comms, 2), sendAs[position, velocity](ctx, comms, 2), sendAs[half, mem.Float16](ctx, comms, 2),
		sendAs[uint, uintptr](ctx, comms, 2), sendAs[float64, int32](ctx, comms, 0),
	} {
		assert.NoError(t, err, "pair %d", i)
	}
	for _, c := range []struct {
		err        error
		sent, want string
	}{
		{sendAs[int32, uint32](ctx, comms, 2), "int32", "uint32"},
		{sendAs[int8, bool](ctx, comms, 2), "int8", "bool"},
		{sendAs[int32, celsius](ctx, comms, 2), "int32", "collectives_test.celsius"},
		{sendAs[position, location](ctx, comms, 2), "collectives_test.position", "collectives_test.location"},
		{sendAs[[2]float32, [4]float32](ctx, comms, 2), "[2]float32", "[4]float32"},
		{sendAs[mem.BFloat16, mem.Float16](ctx, comms, 2), "mem.BFloat16", "mem.Float16"},
	} {
		assert.ErrorIs(t, c.err, collectives.ErrMismatch)
		assert.ErrorContains(t, c.err, fmt.Sprintf("of type %s with tag 0, and the receive is for %s,", c.sent, c.want))
	}
}

func TestSendRecvFinishesItsSendAfterAMessageOfAnotherType(t *testing.T) {
	comms, ctx := local(t, 2)
	require.NoError(t, collectives.Send(ctx, comms[0], []float64{1}, 1, 0))
	each(comms, func(c *collectives.Comm) {
		long := make([]int32, 1<<20)
		if c.Rank() == 1 {
			_, err := collectives.SendRecv(ctx, c, long, 0, 0, make([]int32, 2), 0, 0)
			assert.ErrorIs(t, err, collectives.ErrMismatch)
			return
		}
		status, err := collectives.Recv(ctx, c, long, 1, 0)
		assert.NoError(t, err)
		assert.Equal(t, len(long), status.Count)
	})
}
