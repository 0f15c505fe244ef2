package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/collectives"
)

// departures are the ways in which rank 2 of the role "depart" leaves the others. It fails
// only when they have had time to fail and exit. twin is a second communicator of all ranks.
var departures = map[string]func(ctx context.Context, c, twin *collectives.Comm){
	"panic": func(ctx context.Context, c, twin *collectives.Comm) {
		defer time.Sleep(reportTime / 4)
		defer func() { _, _ = twin.Close(ctx), c.Close(ctx) }()
		panic("the cause")
	},
	"abort": func(_ context.Context, _, twin *collectives.Comm) {
		twin.Abort(errors.New("the cause"))
		time.Sleep(reportTime / 4)
		os.Exit(2)
	},
	"slow": func(ctx context.Context, _, twin *collectives.Comm) {
		_ = twin.Close(ctx)
		time.Sleep(reportTime * 3 / 2)
		os.Exit(2)
	},
	"success": func(ctx context.Context, _, twin *collectives.Comm) {
		_ = twin.Close(ctx)
		time.Sleep(reportTime / 4)
		os.Exit(0)
	},
}

// waits are the ways in which the other ranks wait for it.
var waits = map[string]func(ctx context.Context, c *collectives.Comm) error{
	"barrier": func(ctx context.Context, c *collectives.Comm) error { return c.Barrier(ctx) },
	"request": func(ctx context.Context, c *collectives.Comm) error { return collectives.WaitAll(ctx, c.IBarrier()) },
	"chain": func(ctx context.Context, c *collectives.Comm) error {
		_, err := collectives.Recv(ctx, c, make([]byte, 1), (c.Rank()+1)%c.Size(), 0)
		return err
	},
	"any source": func(ctx context.Context, c *collectives.Comm) error {
		if c.Rank() != 0 {
			return c.Close(ctx)
		}
		_, err := collectives.Recv(ctx, c, make([]byte, 1), collectives.AnySource, 0)
		return err
	},
}

func init() {
	roles["depart"] = func(rank int, args []string) int {
		ctx := context.Background()
		c, err := collectives.Init(ctx)
		var twin *collectives.Comm
		if err == nil {
			twin, err = c.Split(ctx, 0, 0)
		}
		if err != nil {
			fmt.Println(err)
			return 99
		}
		if rank == 2 {
			departures[args[0]](ctx, c, twin)
		}
		if err := waits[args[1]](ctx, twin); err != nil {
			fmt.Println(err)
			return 1
		}
		_ = c.Close(ctx)
		return 0
	}
}

func TestRankThatLeftFirstIsBlamed(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{
		{"panic", "barrier"}, {"panic", "request"}, {"panic", "chain"}, {"panic", "any source"}, {"abort", "barrier"}, {"slow", "chain"},
	} {
		t.Run(c[0]+" and "+c[1], func(t *testing.T) {
			t.Parallel()
			status, out := runJob(t, roleJob(4, "depart", c[0], c[1]))
			assert.Equal(t, 2, status, out)
			assert.Contains(t, out, "tagwire: rank 2 exited with status 2")
			assert.Equal(t, 1, strings.Count(out, "tagwire: rank"), out)
		})
	}
}

func TestRankThatLeftFirstGivesTheStatusWhenOthersGoOn(t *testing.T) {
	t.Parallel()
	job := roleJob(4, "depart", "panic", "chain")
	job.KeepGoing = true
	status, out := runJob(t, job)
	assert.Equal(t, 2, status, out)
	assert.Equal(t, 4, strings.Count(out, "tagwire: rank"), out)
}

func TestRankThatLeftAndSucceededIsNotBlamed(t *testing.T) {
	t.Parallel()
	status, out := runJob(t, roleJob(4, "depart", "success", "chain"))
	assert.Equal(t, 1, status, out)
	assert.Contains(t, out, "tagwire: rank 1 exited with status 1")
}

func TestCulprit(t *testing.T) {
	for name, c := range map[string]struct {
		causes map[int][]int
		failed []int // in order
		want   int
		final  bool
	}{
		"no cause":                 {nil, []int{1, 0}, 1, true},
		"a cause that still runs":  {map[int][]int{0: {1}, 1: {2}}, []int{0, 1}, 1, false},
		"by way of one that runs":  {map[int][]int{0: {1}, 1: {2}}, []int{0, 2}, 2, true},
		"two that name each other": {map[int][]int{0: {2}, 1: {2}, 2: {1}}, []int{0, 1, 2}, 1, true},
	} {
		b := newFailureTracker(func(_ context.Context, rank int) []int { return c.causes[rank] })
		for _, rank := range c.failed {
			b.add(exit{Rank: rank, Code: 1})
		}
		got, final := b.rootCause()
		assert.Equal(t, c.want, got.Rank, name)
		assert.Equal(t, c.final, final, name)
	}
}
