package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

func TestBadOptions(t *testing.T) {
	taken := listeningAt(t, workertest.New(t, "tcp"))
	for want, option := range map[string]worker.Option{
		`unknown lane "tpc" (did you mean "tcp"?)`: worker.WithLanes("self", "tpc"),
		"this program has self, shm, tcp":          worker.WithLanes("pigeon"),
		"did you mean TAGWIRE_LIVENESS?":           worker.WithSetting("TAGWIRE_LIVENES", "1s"),
		`TAGWIRE_LIVENESS="soon"`:                  worker.WithSetting("liveness", "soon"),
		`TAGWIRE_EAGER_LIMIT="-1"`:                 worker.WithSetting("EAGER_LIMIT", "-1"),
		"the secret is empty":                      worker.WithSecret(nil),
		"names no lane":                            worker.WithLanes(),
		"want host:port":                           worker.WithListen("7000"),
		"choose another port":                      worker.WithListen(taken),
	} {
		w, err := worker.New(option)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, w)
	}
}

func TestNilOptionsAreIgnored(t *testing.T) {
	w := workertest.New(t, "self", nil, worker.WithLogger(nil))
	ep, err := w.Connect(unhurried(t), w.Address())
	require.NoError(t, err)
	assert.Equal(t, []string{"self"}, ep.Lanes())
}

func TestOptionsOverrideTheEnvironment(t *testing.T) {
	t.Setenv("TAGWIRE_LANES", "tcp")
	t.Setenv("TAGWIRE_SECRET", "from the environment")
	ctx := unhurried(t)
	server, err := worker.New(onLoopback)
	require.NoError(t, err)
	defer func() { assert.NoError(t, server.Close(ctx)) }()
	assert.Contains(t, server.Address().String(), "(tcp)")
	assert.Contains(t, workertest.New(t, "self").Address().String(), "(self)")

	hostport := listeningAt(t, server)
	_, err = workertest.New(t, "tcp", sharedSecret).Dial(ctx, hostport)
	assert.ErrorContains(t, err, "wrong secret")
	_, err = workertest.New(t, "tcp", sharedSecret, worker.WithSecret([]byte("from the environment"))).Dial(ctx, hostport)
	assert.NoError(t, err)

	t.Setenv("TAGWIRE_LANE", "tcp")
	_, err = worker.New()
	assert.ErrorContains(t, err, "unknown setting TAGWIRE_LANE (did you mean TAGWIRE_LANES?)")
}

func TestTypeWithPointersIsRefused(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		s := pair(t, lane, func(s *side) { swapMessages(s, 8) })
		bad := mem.Of([]string{"a"})
		for _, r := range []endpoint.Request{
			s.Endpoint.ISendBuffer(1, bad), s.Endpoint.ISendSync(1, bad), s.Worker.IRecvBuffer(bad, tagmatch.Any()),
		} {
			assert.ErrorContains(t, outcomeOf(s, r), "pointer")
		}
		swapMessages(s, 8)
	})
}

func TestClosedWorkerRefusesEverything(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		w, other, ctx := workertest.New(t, lane), workertest.New(t, lane), unhurried(t)
		address := w.Address()
		ep, err := w.Connect(ctx, other.Address())
		require.NoError(t, err)
		require.NoError(t, w.Close(ctx))

		wait := func(r endpoint.Request) error { return errorOf(r.Wait(ctx)) }
		for method, err := range map[string]error{
			"Connect":     errorOf(w.Connect(ctx, other.Address())),
			"Open":        errorOf(w.Open(other.Address())),
			"Dial":        errorOf(w.Dial(ctx, serveLoopback(t, sayAndListen("")))),
			"Accept":      errorOf(w.Accept(ctx)),
			"Recv":        errorOf(w.Recv(ctx, nil, tagmatch.Any())),
			"Probe":       errorOf(w.Probe(ctx, tagmatch.Any())),
			"IRecv":       wait(w.IRecv(nil, tagmatch.Any())),
			"IRecvBuffer": wait(w.IRecvBuffer(mem.Buffer{}, tagmatch.Any())),
			"Send":        ep.Send(ctx, 1, nil),
			"ISend":       wait(ep.ISend(1, nil)),
			"ISendBuffer": wait(ep.ISendBuffer(1, mem.Buffer{})),
			"ISendSync":   wait(ep.ISendSync(1, mem.Buffer{})),
		} {
			assert.ErrorIs(t, err, endpoint.ErrClosed, method)
			assert.ErrorContains(t, err, "the worker is closed", method)
		}

		_, found := w.Endpoint(ep.Peer())
		assert.False(t, found)
		assert.True(t, address == w.Address())
		assert.Equal(t, []string{lane}, ep.Lanes())
		assert.NoError(t, ep.Close(ctx))
		ep.Abort()
		assert.NoError(t, w.Close(ctx))
	})
}

func TestNoListenAddrWithoutATCPListener(t *testing.T) {
	w, err := worker.New(worker.WithLanes("self"))
	require.NoError(t, err)
	assert.Nil(t, w.ListenAddr())
	assert.NoError(t, w.Close(unhurried(t)))
}
