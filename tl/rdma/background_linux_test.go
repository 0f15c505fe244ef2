package rdma

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A gate blocks the first call of a function until the test opens it.
type gate struct {
	entered atomic.Bool
	blocked chan struct{} // closed when that call arrives
	open    func()
}

// newGate puts a gate before *call. Make it before any lane, so that it outlasts them.
func newGate[T any](t *testing.T, call *func(T) error) *gate {
	testenv.NeedRDMA(t)
	// The time limit frees a test that is itself stuck behind the call.
	ctx, open := context.WithTimeout(t.Context(), testenv.Patience)
	g, original := &gate{blocked: make(chan struct{}), open: open}, *call
	*call = func(arg T) error {
		if g.entered.CompareAndSwap(false, true) {
			close(g.blocked)
			<-ctx.Done()
		}
		return original(arg)
	}
	t.Cleanup(func() { *call = original })
	return g
}

// requireOtherEndpointWorks has a worker read a long message from one peer, which blocks at
// the gate. That receive must stay pending while long messages pass to and from another peer.
func requireOtherEndpointWorks(t *testing.T, g *gate, prepare func(slow *link)) {
	const size = 2 * stripe
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	tap.spoil, tap.links = func(*offer) {}, nil
	newWorker := func() *worker.Worker {
		return workertest.New(t, "tcp", worker.WithLanes("tapped", "tcp"), worker.WithSetting("TAGWIRE_RENDEZVOUS", "read"))
	}
	w, slow, healthy := newWorker(), newWorker(), newWorker()
	connectTo := func(peer *worker.Worker) (near, far *endpoint.Endpoint) {
		near, err := w.Connect(ctx, peer.Address())
		require.NoError(t, err)
		far, err = peer.Accept(ctx)
		require.NoError(t, err)
		return near, far
	}
	// start begins a message, and returns its receive and a function that waits for both sides.
	start := func(from *endpoint.Endpoint, to *worker.Worker, tag uint64) (endpoint.Request, func()) {
		want, got := workertest.Pattern(tag, size), make([]byte, size)
		received, sent := to.IRecv(got, tagmatch.Tag(tag)), from.ISend(tag, want)
		return received, func() {
			for _, r := range []endpoint.Request{received, sent} {
				_, err := r.Wait(ctx)
				require.NoError(t, err)
			}
			workertest.RequireBytes(t, want, got)
		}
	}
	_, fromSlow := connectTo(slow)
	for _, l := range tap.links {
		prepare(l)
	}
	toHealthy, fromHealthy := connectTo(healthy)

	held, finishHeld := start(fromSlow, w, 1)
	select {
	case <-g.blocked:
	case <-ctx.Done():
		t.Fatal("the call was never made")
	}
	_, finish := start(toHealthy, healthy, 2)
	finish()
	_, finish = start(fromHealthy, w, 3)
	finish()
	require.False(t, held.Test(), "the receive ended while the device could reach its buffer")
	g.open()
	finishHeld()
}

func TestASlowDeregistrationHoldsUpNoOtherEndpoint(t *testing.T) {
	requireOtherEndpointWorks(t, newGate(t, &deregister), func(*link) {})
}

func TestASlowQueuePairReplacementHoldsUpNoOtherEndpoint(t *testing.T) {
	requireOtherEndpointWorks(t, newGate(t, &destroyQP), func(slow *link) {
		require.NoError(t, slow.queuePairs[0].qp.Fail())
	})
}

func TestASlowFreeHoldsUpNoTransfer(t *testing.T) {
	g := newGate(t, &deregister)
	owner, _ := pairWithWindows(t)
	exposed, local := workertest.Alloc(t, 100), workertest.Alloc(t, 100)
	freed, err := mem.Alloc[byte](100)
	require.NoError(t, err)
	owner.carry(tl.ReadAccess, freed, local, 1)
	result := make(chan error, 1)
	go func() { result <- mem.Free(freed) }()
	<-g.blocked
	owner.carry(tl.ReadAccess, exposed, local, 2)
	require.Empty(t, result)
	g.open()
	require.NoError(t, <-result)
}

func TestFramesPassWhileAnEvictionFinishes(t *testing.T) {
	g := newGate(t, &destroyQP)
	owner, peer := pair(t, openLane(t), openLane(t))
	finish, _ := owner.Evict(owner.expose(make([]byte, 100), tl.WriteAccess))
	result := make(chan error, 1)
	var finishing sync.WaitGroup
	finishing.Go(func() { result <- finish() })
	t.Cleanup(finishing.Wait)
	<-g.blocked
	owner.send(2*maxWindow, nil)
	peer.send(2*maxWindow, nil)
	require.Empty(t, result, "the eviction finished while the old queue pair existed")
	g.open()
	require.NoError(t, <-result)
	peer.requireTransfers()
}
