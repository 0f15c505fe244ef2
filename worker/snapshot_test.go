package worker_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func TestSnapshotCountsEveryPath(t *testing.T) {
	sizes := []int{0, 8, 8, 8, 100, 3000, 1 << 20}
	const rounds, bytes = 20, 20 * (3124 + 1<<20)
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			buf := make([]byte, 1<<20)
			for range rounds * len(sizes) {
				status, err := s.Worker.Recv(s.Context(), buf, tagmatch.Any())
				require.NoError(s, err)
				s.Send(1, buf[:status.Len])
			}
			s.Await("counted")
		})
		data := make([]byte, 1<<20)
		for round := range rounds {
			var requests []endpoint.Request
			for _, size := range sizes {
				if round%2 == 0 {
					s.Send(1, data[:size])
					s.Expect(1, data[:size])
				} else {
					requests = append(requests, s.Worker.IRecv(make([]byte, size), tagmatch.Any()), s.Endpoint.ISend(1, data[:size]))
				}
			}
			for _, r := range requests {
				s.Wait(r)
			}
		}
		snap := s.Worker.Snapshot()
		require.Len(t, snap.Endpoints, 1)
		e, messages := snap.Endpoints[0], uint64(rounds*len(sizes))
		want := []uint64{messages, bytes, messages, bytes}
		assert.Equal(t, want, []uint64{e.MessagesSent, e.BytesSent, e.MessagesReceived, e.BytesReceived})
		assert.Equal(t, worker.StateOpen, e.State)
		assert.Equal(t, []string{lane}, e.Lanes)
		assert.Positive(t, e.EagerLimit)
		assert.Empty(t, snap.Pending)
		s.Reach("counted")

		require.NoError(t, s.Worker.Close(s.Context()))
		snap = s.Worker.Snapshot()
		assert.True(t, snap.Closed)
		assert.Equal(t, worker.StateEnded, snap.Endpoints[0].State)
		assert.Equal(t, want, []uint64{snap.MessagesSent, snap.BytesSent, snap.MessagesReceived, snap.BytesReceived})
	})
}

func TestSnapshotShowsWhatWaits(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) {
			s.Send(3, []byte("abc"))
			sync := s.Endpoint.ISendSync(4, mem.Of([]byte("d")))
			s.Await("seen")
			sync.Cancel()
		})
		other := s.Endpoint.Peer()
		send := s.Endpoint.ISendSync(1, mem.Of(make([]byte, 5)))
		ctx, cancel := context.WithCancel(s.Context())
		defer cancel()
		go s.Worker.Recv(ctx, make([]byte, 9), tagmatch.Masked(0x20, 0xf0)) //nolint:errcheck // it is cancelled

		var snap worker.Snapshot
		require.Eventually(t, func() bool {
			snap = s.Worker.Snapshot()
			return len(snap.Pending) == 2 && len(snap.Unmatched) == 2 && snap.Pending[1].Age > 20*time.Millisecond
		}, testenv.Patience, time.Millisecond)
		assert.GreaterOrEqual(t, snap.Pending[0].Age, snap.Pending[1].Age)
		snap.Pending[0].Age, snap.Pending[1].Age = 0, 0
		assert.ElementsMatch(t, []worker.PendingOperation{
			{Kind: "send", Peer: other, Tag: 1, Mask: math.MaxUint64, Size: 5, WaitsFor: "a matching receive"},
			{Kind: "receive", Tag: 0x20, Mask: 0xf0, Size: 9, WaitsFor: "a matching message", Awaited: true, Blocking: true},
		}, snap.Pending)
		assert.Equal(t, []worker.UnmatchedMessage{{Peer: other, Tag: 3, Size: 3, Held: true}, {Peer: other, Tag: 4, Size: 1}}, snap.Unmatched)
		assert.Contains(t, snap.String(), "receive of up to 9 bytes from any peer with tag 0x20 under mask 0xf0, 0s old, waits for a matching message")
		send.Cancel()
		s.Reach("seen")
	})
}

func TestSnapshotGivesRefusals(t *testing.T) {
	a, b := workertest.New(t, "self,tcp"), workertest.New(t, "tcp")
	_, err := a.Connect(t.Context(), b.Address())
	require.NoError(t, err)
	s := a.Snapshot()
	assert.Equal(t, "the peer does not have it", s.Endpoints[0].Refusals["self"])
	assert.Contains(t, s.String(), "not on self: the peer does not have it")
}

// The public constants are spelled out for their readers, and the protocol has its own.
func TestSnapshotConstantsAreTheProtocols(t *testing.T) {
	assert.Equal(t,
		[]worker.EndpointState{core.StateConnecting, core.StateOpen, core.StateClosing, core.StateEnded},
		[]worker.EndpointState{worker.StateConnecting, worker.StateOpen, worker.StateClosing, worker.StateEnded})
	assert.Equal(t,
		[]worker.OperationKind{core.KindSend, core.KindReceive, core.KindProbe},
		[]worker.OperationKind{worker.KindSend, worker.KindReceive, worker.KindProbe})
	assert.Equal(t,
		fmt.Sprint([]core.Need{core.NeedsConnection, core.NeedsRoom, core.NeedsReceive, core.NeedsMessage, core.NeedsTransfer, core.NeedsStream}),
		fmt.Sprint([]worker.Need{worker.NeedConnection, worker.NeedRoom, worker.NeedReceive, worker.NeedMessage, worker.NeedTransfer, worker.NeedStream}))
}

func TestSnapshotJSONNames(t *testing.T) {
	id := tagmatch.PeerIDFrom(10)
	want := worker.Snapshot{
		ID:        id,
		Endpoints: []worker.EndpointSnapshot{{Peer: id, State: "ended", Error: "e", Lanes: []string{"tcp"}, Rails: []string{"r"}, Refusals: map[string]string{"shm": "no"}}},
		Pending:   []worker.PendingOperation{{Kind: "send", Peer: id, Age: time.Second}},
		Unmatched: []worker.UnmatchedMessage{{Peer: id}},
	}
	text := fmt.Sprintf(`{"id":%[1]q, "closed":false, %[2]s,
		"endpoints":[{"peer":%[1]q, "state":"ended", "error":"e", "lanes":["tcp"], "rails":["r"], "refusals":{"shm":"no"},
			"eager_limit":0, "piece_size":0, "read_threshold":0, "write_threshold":0, %[2]s}],
		"pending":[{"kind":"send", "peer":%[1]q, "tag":"0", "mask":"0", "size":0, "age_ns":1000000000, "waits_for":"", "awaited":false, "blocking":false}],
		"unmatched":[{"peer":%[1]q, "tag":"0", "size":0, "held":false}]}`,
		id, `"messages_sent":0, "bytes_sent":0, "messages_received":0, "bytes_received":0`)
	encoded, err := json.Marshal(want)
	require.NoError(t, err)
	assert.JSONEq(t, text, string(encoded))
	var got worker.Snapshot
	require.NoError(t, json.Unmarshal(encoded, &got))
	assert.Equal(t, want, got)
}

// The other goroutine's longest call shows how long a snapshot holds the worker up.
func BenchmarkSnapshot(b *testing.B) {
	const each = 50_000
	w := workertest.New(b, "self")
	ep, err := w.Connect(b.Context(), w.Address())
	require.NoError(b, err)
	for tag := range uint64(each) {
		defer w.IRecv(nil, tagmatch.Tag(tag)).Cancel()
		defer ep.ISendSync(each+tag, mem.Of([]byte{})).Cancel()
	}
	var held time.Duration
	for b.Loop() {
		var taken atomic.Bool
		go func() {
			w.Snapshot()
			taken.Store(true)
		}()
		var longest time.Duration
		for !taken.Load() {
			start := time.Now()
			w.Endpoint(ep.Peer())
			longest = max(longest, time.Since(start))
		}
		held += longest
	}
	b.ReportMetric(held.Seconds()*1e3/float64(b.N), "ms-held/op")
}
