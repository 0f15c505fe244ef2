package collectives_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestWaitSome(t *testing.T) {
	comms, ctx := local(t, 2)
	reqs := make([]collectives.Request, 4) // the first stays zero
	for tag := 1; tag < len(reqs); tag++ {
		reqs[tag] = comms[0].IRecv(mem.Of(make([]int32, 2)), collectives.AnySource, tag)
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	results, err := collectives.WaitSome(ended, nil, reqs...)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, results)

	require.NoError(t, collectives.Send(ctx, comms[1], []int32{1, 2, 3}, 0, 3))
	require.NoError(t, collectives.Send(ctx, comms[1], []int32{1}, 0, 1))
	<-reqs[1].Done()
	results, err = collectives.WaitSome(ctx, nil, reqs...)
	require.NoError(t, err)
	require.Len(t, results, 2)
	assert.Equal(t, collectives.Result{Index: 1, Status: collectives.Status{Source: 1, Tag: 1, Count: 1}}, results[0])
	assert.Equal(t, 3, results[1].Index)
	require.ErrorIs(t, results[1].Err, endpoint.ErrTruncated)

	go func() { assert.NoError(t, collectives.Send(ctx, comms[1], []int32{1, 2}, 0, 2)) }()
	results, err = collectives.WaitSome(ctx, results, reqs...)
	require.NoError(t, err)
	assert.Equal(t, []collectives.Result{{Index: 2, Status: collectives.Status{Source: 1, Tag: 2, Count: 2}}}, results[2:])

	_, err = collectives.WaitSome(ctx, nil, reqs...)
	assert.ErrorContains(t, err, "no request")
}

// Each slot is refilled with a request that is complete, so a call that looked at earlier slots would return one.
func TestWaitAnyGoesOnFromWhereItStopped(t *testing.T) {
	comms, ctx := local(t, 1)
	complete := func() collectives.Request { return comms[0].ISend(mem.Buffer{}, collectives.NoRank, 0) }
	reqs := make([]collectives.Request, 100)
	for i := range reqs {
		reqs[i] = complete()
	}
	last := -1
	for range 2 * len(reqs) {
		i, _, err := collectives.WaitAny(ctx, reqs...)
		require.NoError(t, err)
		if last >= 0 {
			require.Equal(t, (last+1)%len(reqs), i)
		}
		last, reqs[i] = i, complete()
	}
}

func TestWaitAnyOfRefusesOtherTypes(t *testing.T) {
	i, _, err := endpoint.WaitAnyOf(t.Context(), []int{1})
	assert.Equal(t, -1, i)
	require.ErrorContains(t, err, "int is not a struct")
	_, err = endpoint.WaitSomeOf(t.Context(), nil, []struct{ r *endpoint.Request }{{r: nil}})
	assert.ErrorContains(t, err, "first field")
}
