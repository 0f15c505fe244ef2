package collectives_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func awaitSnapshot(t *testing.T, c *collectives.Comm, ready func(collectives.Snapshot) bool) (s collectives.Snapshot) {
	t.Helper()
	require.Eventually(t, func() bool {
		s = c.Snapshot()
		return ready(s)
	}, testenv.Patience, time.Millisecond)
	return s
}

func TestSnapshotSpeaksOfItsOwnRanksAndTags(t *testing.T) {
	comms, ctx := local(t, 3)
	reversed := make([]*collectives.Comm, 3)
	each(comms, func(c *collectives.Comm) {
		child, err := c.Split(ctx, 0, -c.Rank())
		if assert.NoError(t, err) {
			reversed[child.Rank()] = child
			t.Cleanup(func() { child.Abort(nil) })
		}
	})
	c := reversed[0]
	comms[2].IRecv(mem.Of(make([]byte, 1)), 0, 99)
	c.IRecv(mem.Of(make([]int32, 2)), 2, 7)
	c.IRecv(mem.Of(make([]byte, 1)), collectives.AnySource, 8)
	c.IRecv(mem.Of(make([]byte, 1)), 1, collectives.AnyTag)
	require.NoError(t, collectives.Send(ctx, reversed[2], []byte("abc"), 0, 9))
	failed := make(chan error)
	go func() { failed <- c.Barrier(ctx) }()

	s := awaitSnapshot(t, c, func(s collectives.Snapshot) bool { return len(s.Collectives) > 0 && len(s.Unmatched) > 0 })
	for i := range s.Pending {
		assert.Positive(t, s.Pending[i].Age)
		s.Pending[i].Age = 0
	}
	assert.Equal(t, []collectives.PendingOperation{
		{Kind: "receive", Rank: 2, Tag: 7, Size: 8, WaitsFor: "a matching message"},
		{Kind: "receive", Rank: collectives.AnySource, Tag: 8, Size: 1, WaitsFor: "a matching message"},
		{Kind: "receive", Rank: 1, Tag: collectives.AnyTag, Size: 1, WaitsFor: "a matching message"},
	}, s.Pending)
	assert.Equal(t, []collectives.UnmatchedMessage{{Rank: 2, Tag: 9, Size: 3, Held: true}}, s.Unmatched)
	k := s.Collectives[0]
	assert.Equal(t, collectives.PendingCollective{Call: "Barrier", Number: 1, Age: k.Age, Ranks: k.Ranks, Awaited: true}, k)
	assert.NotEmpty(t, k.Ranks)
	assert.Subset(t, []int{1, 2}, k.Ranks)
	assert.Equal(t, c.Lanes(2), s.Endpoints[2].Lanes)

	c.Abort(nil)
	require.Error(t, <-failed)
	s = c.Snapshot()
	assert.True(t, s.Closed)
	assert.Contains(t, s.Broken, "no cause was given")
	assert.Empty(t, s.Collectives)
	assert.Empty(t, s.Pending)
}

func TestSnapshotHidesSecretsInCauses(t *testing.T) {
	secret := strings.Repeat("k", 50) + "+sesame" // a part of it looks like an ID
	id, err := newID(t).MarshalText()
	require.NoError(t, err)
	comms, _ := local(t, 2, collectives.WithSetting("TAGWIRE_SECRET", secret))
	comms[0].Abort(fmt.Errorf("careless: %s and %s\x1b[2J", secret, id))
	for _, c := range comms {
		s := awaitSnapshot(t, c, func(s collectives.Snapshot) bool { return s.Broken != "" && s.Endpoints[0].State == "ended" })
		assert.Contains(t, s.Broken, "careless: (hidden) and (hidden) [2J")
		all := fmt.Sprintf("%#v", s)
		assert.NotContains(t, all, "sesame")
		assert.NotContains(t, all, string(id[:20]))
	}
	awaitSnapshot(t, comms[1], func(s collectives.Snapshot) bool { return len(s.FailedRanks) == 1 && s.FailedRanks[0] == 0 })
}

// On its way to a peer a cause is quoted, cut short, and rid of what is not UTF-8.
func TestSnapshotHidesSecretsThatHaveBeenAltered(t *testing.T) {
	const secret = "say \"open\" \xff\\ sesame, and then once more"
	for name, cause := range map[string]string{
		"whole":  secret,
		"quoted": fmt.Sprintf("%q", secret),
		"cut":    strings.Repeat(".", wire.Abort.MaxBody()-len(secret)+5) + secret,
	} {
		t.Run(name, func(t *testing.T) {
			comms, ctx := local(t, 2, collectives.WithSecret([]byte(secret)))
			each(comms, func(c *collectives.Comm) { assert.NoError(t, c.Barrier(ctx)) })
			comms[0].Abort(errors.New(cause))
			s := awaitSnapshot(t, comms[1], func(s collectives.Snapshot) bool { return s.Endpoints[0].State == "ended" })
			assert.Contains(t, s.String(), "(hidden)")
			assert.NotContains(t, s.String(), "sesame")
		})
	}
}

func TestSplitGoesByItsOwnName(t *testing.T) {
	comms, ctx := local(t, 2)
	failed := make(chan error)
	go func() {
		_, err := comms[0].Split(ctx, 0, 0)
		failed <- err
	}()
	s := awaitSnapshot(t, comms[0], func(s collectives.Snapshot) bool { return len(s.Collectives) > 0 })
	assert.Equal(t, "Split", s.Collectives[0].Call)
	assert.ErrorContains(t, comms[1].Barrier(ctx), "rank 0 called Split")
	assert.ErrorIs(t, <-failed, collectives.ErrMismatch)

	alone, _ := local(t, 1)
	_, err := alone[0].Split(ctx, -7, 0)
	assert.ErrorContains(t, err, "Split: colour -7")
}

func TestSnapshotJSONNames(t *testing.T) {
	text, err := json.Marshal(collectives.Snapshot{
		Broken: "b", FailedRanks: []int{1},
		Collectives: []collectives.PendingCollective{{Call: "Barrier", Number: 1, Ranks: []int{1}}},
		Pending:     []collectives.PendingOperation{{}},
		Unmatched:   []collectives.UnmatchedMessage{{}},
		Endpoints:   map[int]worker.EndpointSnapshot{1: {}},
	})
	require.NoError(t, err)
	endpoint, err := json.Marshal(worker.EndpointSnapshot{})
	require.NoError(t, err)
	assert.JSONEq(t, `{"rank":0, "size":0, "closed":false, "broken":"b", "failed_ranks":[1], "collectives_begun":0,
		"collectives":[{"call":"Barrier", "number":1, "age_ns":0, "ranks":[1], "awaited":false}],
		"pending":[{"kind":"", "rank":0, "tag":0, "size":0, "age_ns":0, "waits_for":"", "awaited":false}],
		"unmatched":[{"rank":0, "tag":0, "size":0, "held":false}],
		"endpoints":{"1":`+string(endpoint)+`}}`, string(text))
}
