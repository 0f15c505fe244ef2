package collectives_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestInitInThePodsOfAnIndexedJob(t *testing.T) {
	pod := testenv.NewRole(t, "pod", func(tb testing.TB, test *testenv.Pipe) {
		ctx := test.Context()
		c, err := collectives.Init(ctx)
		require.NoError(tb, err)
		_, err = collectives.Init(ctx)
		assert.ErrorContains(tb, err, "called Init already")
		assert.NoError(tb, c.Barrier(ctx))
		test.Tell([2]int{c.Rank(), c.Size()})
		assert.NoError(tb, c.Close(ctx))
	})
	root := filepath.Join(t.TempDir(), "root")
	pods := make([]*testenv.Process, 3)
	for i := range pods {
		pods[i] = pod.Start(fmt.Sprint("JOB_COMPLETION_INDEX=", i), "TAGWIRE_SIZE=3", "TAGWIRE_ROOT="+root)
	}
	for i, p := range pods {
		assert.Equal(t, [2]int{i, 3}, testenv.Hear[[2]int](p.Pipe))
	}
	assert.NoFileExists(t, root)
}

func TestWithSecretOverridesTheEnvironment(t *testing.T) {
	pod := testenv.NewRole(t, "pod", func(tb testing.TB, test *testenv.Pipe) {
		c, err := collectives.Init(test.Context(), collectives.WithSecret([]byte("sesame")))
		require.NoError(tb, err)
		assert.NoError(tb, c.Barrier(test.Context()))
		test.Tell(c.Size())
		assert.NoError(tb, c.Close(test.Context()))
	})
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, free.Close())
	pods := make([]*testenv.Process, 2)
	for i := range pods {
		pods[i] = pod.Start(fmt.Sprint("JOB_COMPLETION_INDEX=", i), "TAGWIRE_SIZE=2", fmt.Sprint("TAGWIRE_ROOT=", free.Addr()), fmt.Sprint("TAGWIRE_SECRET=", i))
	}
	for _, p := range pods {
		assert.Equal(t, 2, testenv.Hear[int](p.Pipe))
	}
}

func TestJoinAllGatherFails(t *testing.T) {
	broken := errors.New("broken")
	_, err := collectives.JoinAllGather(t.Context(), 0, 2, func(context.Context, []byte, []byte) error { return broken })
	assert.ErrorIs(t, err, broken)
	_, err = collectives.JoinAllGather(t.Context(), 0, 2, func(_ context.Context, dst, src []byte) error { copy(dst, src); return nil })
	assert.ErrorContains(t, err, "nothing usable for rank 1")
	_, err = collectives.JoinAllGather(t.Context(), 0, 2, nil)
	assert.ErrorContains(t, err, "not nil")

	outer, ctx := local(t, 2)
	each(outer, func(c *collectives.Comm) {
		allGather := func(ctx context.Context, dst, src []byte) error { return collectives.AllGather(ctx, c, dst, src) }
		_, err := collectives.JoinAllGather(ctx, 1-c.Rank(), 2, allGather)
		assert.ErrorContains(t, err, "put rank 1 in the place of rank 0")
		_, err = collectives.JoinAllGather(ctx, c.Rank(), 2, allGather, collectives.WithSetting("reproducible", fmt.Sprint(c.Rank())))
		assert.ErrorContains(t, err, "ranks disagree on TAGWIRE_REPRODUCIBLE")
		_, err = collectives.JoinAllGather(ctx, c.Rank(), 2, allGather, collectives.WithSetting("reproducible", []string{"on", "perhaps"}[c.Rank()]))
		assert.ErrorContains(t, err, "perhaps", "one rank's mistake reaches both")
	})
}
