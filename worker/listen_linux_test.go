package worker_test

import (
	"os"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

var (
	everyListeningLane = worker.WithLanes("self", "shm", "tcp", "quic")
	byDefault          = worker.WithListen("")

	localOnly  = []string{"tcp loopback", "udp loopback", "unix"}
	everywhere = []string{"tcp wide", "udp wide", "unix"}
	narrowable = []string{"tcp wide", "udp loopback", "udp wide", "unix"}
)

func ownListeners(tb testing.TB) []string { return workertest.Listeners(tb, os.Getpid()) }

func TestWhereAWorkerListens(t *testing.T) {
	advertise := worker.WithSetting("TAGWIRE_ADVERTISE", "127.0.0.2")
	for name, c := range map[string]struct {
		opts            []worker.Option
		first, narrowed []string
	}{
		"by default":             {nil, narrowable, localOnly},
		"quic alone":             {[]worker.Option{worker.WithLanes("quic")}, []string{"udp loopback", "udp wide"}, []string{"udp loopback"}},
		"local peers":            {[]worker.Option{worker.WithLocalPeers()}, localOnly, localOnly},
		"local peers on quic":    {[]worker.Option{worker.WithLocalPeers(), worker.WithLanes("quic")}, []string{"udp loopback"}, []string{"udp loopback"}},
		"local peers on shm":     {[]worker.Option{worker.WithLocalPeers(), worker.WithLanes("shm")}, []string{"unix"}, []string{"unix"}},
		"told to listen":         {[]worker.Option{worker.WithLocalPeers(), worker.WithListen(":0")}, everywhere, everywhere},
		"advertised":             {[]worker.Option{advertise}, everywhere, everywhere},
		"advertised, local peer": {[]worker.Option{advertise, worker.WithLocalPeers()}, everywhere, everywhere},
		"only dials":             {[]worker.Option{worker.WithDialOnly()}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.NewRole(t, "worker", func(tb testing.TB, _ *testenv.Pipe) {
				w := workertest.New(tb, "self", append([]worker.Option{everyListeningLane}, c.opts...)...)
				assert.Equal(tb, c.first, ownListeners(tb))
				for range 2 {
					require.NoError(tb, w.NarrowListeners([]worker.Address{w.Address()}))
					assert.Equal(tb, c.narrowed, ownListeners(tb))
				}
			}).Start().Wait()
		})
	}
}

func TestDialsSucceedBeforeDuringAndAfterNarrowing(t *testing.T) {
	workertest.Each(t, []string{"tcp", "quic"}, func(t *testing.T, lane string) {
		testenv.NewRole(t, "workers", func(tb testing.TB, pipe *testenv.Pipe) {
			target := workertest.New(tb, lane, byDefault)
			dialers := make([]*worker.Worker, 16)
			for i := range dialers {
				dialers[i] = workertest.New(tb, lane, worker.WithDialOnly())
			}
			endpoints := make([]*endpoint.Endpoint, len(dialers))
			connect := func(i int) {
				var err error
				endpoints[i], err = dialers[i].Connect(pipe.Context(), target.Address())
				assert.NoError(tb, err)
			}

			last := len(dialers) - 1
			connect(0)
			var during sync.WaitGroup
			for i := 1; i < last; i++ {
				during.Go(func() { connect(i) })
			}
			require.NoError(tb, target.NarrowListeners([]worker.Address{dialers[0].Address()}))
			during.Wait()
			connect(last)

			assert.Subset(tb, localOnly, ownListeners(tb))
			for i, ep := range endpoints {
				require.NotNil(tb, ep)
				require.NoError(tb, ep.Send(pipe.Context(), 1, pattern(1, 100)))
				back, _ := target.Endpoint(dialers[i].Address().Peer())
				(&side{TB: tb, Pipe: pipe, Worker: target, Endpoint: back}).Expect(1, pattern(1, 100))
			}
		}).Start().Wait()
	})
}

func TestNarrowingAndAPeerOnAnotherHost(t *testing.T) {
	workertest.Each(t, []string{"tcp", "quic"}, func(t *testing.T, lane string) {
		acceptor := testenv.NewRole(t, "acceptor", func(tb testing.TB, pipe *testenv.Pipe) {
			s := &side{TB: tb, Pipe: pipe, Worker: workertest.New(tb, lane, byDefault)}
			require.NoError(tb, s.Worker.NarrowListeners([]worker.Address{s.Worker.Address(), testenv.Hear[worker.Address](pipe)}))
			s.Tell(s.Worker.Address())
			acceptSide(s)
			require.NoError(tb, s.Worker.NarrowListeners(nil))
			swapMessages(s, 100) // the endpoint carries on
		})
		dialer := testenv.NewRole(t, "dialer", func(tb testing.TB, pipe *testenv.Pipe) {
			s, other := newSide(tb, pipe, lane, worker.WithDialOnly())
			connectSide(s, other)
			swapMessages(s, 100)
		})
		a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
		netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24")
		far, near := b.Start(acceptor), a.Start(dialer)
		far.Tell(testenv.Hear[worker.Address](near.Pipe))
		near.Tell(testenv.Hear[worker.Address](far.Pipe))
		near.Wait()
		far.Wait()
	})
}

func TestAWorkerThatOnlyDialsUsesASharedFolder(t *testing.T) {
	role := testenv.NewRole(t, "worker", func(tb testing.TB, pipe *testenv.Pipe) {
		s := &side{TB: tb, Pipe: pipe}
		if dials := testenv.Hear[bool](pipe); dials {
			s.Worker = workertest.New(tb, "shm", worker.WithDialOnly())
			connectSide(s, testenv.Hear[worker.Address](pipe))
			assert.Empty(tb, ownListeners(tb))
		} else {
			s.Worker = workertest.New(tb, "shm")
			s.Tell(s.Worker.Address())
			acceptSide(s)
		}
		swapMessages(s, 100)
	})
	folder := "TAGWIRE_SOCKET_DIR=" + t.TempDir()
	near, far := netlab.NewHost(t, "a").Start(role, folder), netlab.NewHost(t, "b").Start(role, folder)
	near.Tell(true)
	far.Tell(false)
	near.Tell(testenv.Hear[worker.Address](far.Pipe))
	near.Wait()
	far.Wait()
}
