package collectives_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestInitWithoutALauncher(t *testing.T) {
	c, err := collectives.Init(t.Context())
	require.NoError(t, err)
	assert.Equal(t, [2]int{0, 1}, [2]int{c.Rank(), c.Size()})
	assert.NoError(t, c.Barrier(t.Context()))
	assert.NoError(t, c.Close(t.Context()))
}

func TestInitWithHalfAnEnvironment(t *testing.T) {
	t.Setenv("TAGWIRE_RANK", "1")
	_, err := collectives.Init(t.Context())
	assert.ErrorContains(t, err, "has TAGWIRE_RANK but not TAGWIRE_SIZE")

	t.Setenv("TAGWIRE_SIZE", "2")
	t.Setenv("TAGWIRE_ID", "nonsense")
	_, err = collectives.Init(t.Context())
	assert.ErrorContains(t, err, "TAGWIRE_ID: ")
}

func TestBadStarts(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	id, err := collectives.NewUniqueID(ctx)
	require.NoError(t, err)

	_, err = collectives.Join(ctx, id, 2, 2)
	assert.ErrorContains(t, err, "rank 2 is out of range")
	_, err = collectives.Join(ctx, id, 0, 0)
	assert.ErrorContains(t, err, "1 to 1048576 ranks, not 0")
	_, err = collectives.Join(ctx, collectives.UniqueID{}, 0, 1)
	assert.ErrorContains(t, err, "ID")
	_, err = collectives.Join(ctx, id, 0, 1, collectives.WithLanes("tpc"))
	assert.ErrorContains(t, err, `unknown lane "tpc"`)
	_, err = collectives.Local(ctx, -1)
	assert.ErrorContains(t, err, "not -1")
	_, err = collectives.Local(ctx, 2, collectives.WithSetting("TAGWIRE_LIVNESS", "1s"))
	assert.ErrorContains(t, err, "TAGWIRE_LIVENESS")

	c, err := collectives.Join(ctx, id, 0, 1)
	require.NoError(t, err, "the refused calls used the ID up")
	assert.NoError(t, c.Close(ctx))
}

func TestJoinNamesTheMissingRank(t *testing.T) {
	id := newID(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for _, rank := range []int{0, 1, 3} {
		wg.Go(func() {
			_, err := collectives.Join(ctx, id, rank, 4)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.ErrorContains(t, err, "waiting for rank 2")
		})
	}
	wg.Wait()
}

func TestCloseLeavesNothing(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
		comms, ctx := local(t, 5, collectives.WithLanes(lane))
		each(comms, func(c *collectives.Comm) { assert.NoError(t, c.Barrier(ctx)) })
		for _, c := range comms { // one at a time: none needs the others to call it
			assert.NoError(t, c.Close(ctx))
		}
	})
}

func TestUniqueIDTravelsAndHides(t *testing.T) {
	id := newID(t)
	text, err := json.Marshal(id)
	require.NoError(t, err)
	var back collectives.UniqueID
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, id[:], back[:])

	data, err := id.MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, back.UnmarshalBinary(data))
	assert.ErrorContains(t, back.UnmarshalBinary(data[1:]), "128 bytes, not 127")
	data[9] ^= 1
	assert.Error(t, back.UnmarshalBinary(data))
	assert.Equal(t, id[:], back[:], "a failed unmarshal changed the ID")

	assert.Regexp(t, `^(UniqueID\(port \d+\) ?){4}$`, fmt.Sprintf("%v %#v %x %d", id, id, id, id))
	var logged bytes.Buffer
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "id", id)
	assert.Contains(t, logged.String(), `"id":"UniqueID(port `)
}

func TestRanksThatDisagreeOnTheJobAreRefused(t *testing.T) {
	for name, tc := range map[string]struct {
		seats []seat
		says  string
	}{
		"size":           {[]seat{{Rank: 0, Size: 2}, {Rank: 1, Size: 3}}, "size of the job: rank 0 has 2, and rank 1 has 3"},
		"one rank twice": {[]seat{{Rank: 1, Size: 3}, {Rank: 1, Size: 3}}, "two processes claim rank 1"},
	} {
		t.Run(name, func(t *testing.T) {
			id := newID(t)
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
			defer cancel()
			var wg sync.WaitGroup
			for _, s := range tc.seats {
				wg.Go(func() {
					_, err := collectives.Join(ctx, id, s.Rank, s.Size)
					assert.NotErrorIs(t, err, context.DeadlineExceeded)
					assert.ErrorContains(t, err, tc.says)
				})
			}
			wg.Wait()
		})
	}
}
