package worker_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// twoHosts holds the roles of a worker that dials and one that accepts. Each begins
// with a long message and a wait for the given number of rails.
type twoHosts struct{ dialer, acceptor *testenv.Role }

func declareTwoHosts(tb testing.TB, rails int, dialer, acceptor func(s *side)) twoHosts {
	open := func(tb testing.TB) *worker.Worker { return workertest.New(tb, "tcp", worker.WithListen(":0")) }
	first := workertest.Pattern(railTag, railSize)
	return twoHosts{
		testenv.NewRole(tb, "dialer", func(tb testing.TB, parent *testenv.Pipe) {
			s := &side{TB: tb, Pipe: parent, Worker: open(tb)}
			var err error
			s.Endpoint, err = s.Worker.Connect(s.Context(), testenv.Hear[worker.Address](parent))
			require.NoError(tb, err)
			s.Send(railTag, first)
			awaitRails(s, s.Endpoint, rails)
			s.Expect(railTag, nil)
			dialer(s)
			parent.Linger()
		}),
		testenv.NewRole(tb, "acceptor", func(tb testing.TB, parent *testenv.Pipe) {
			s := &side{TB: tb, Pipe: parent, Worker: open(tb)}
			parent.Tell(s.Worker.Address())
			var err error
			s.Endpoint, err = s.Worker.Accept(s.Context())
			require.NoError(tb, err)
			s.Expect(railTag, first)
			awaitRails(s, s.Endpoint, rails)
			s.Send(railTag, nil)
			acceptor(s)
			parent.Linger()
		}),
	}
}

// start joins two new hosts by n links, each with two subnets, lets shape have each
// link, and starts the roles there.
func (h twoHosts) start(tb testing.TB, n int, shape func(i int, l *netlab.Link), env ...string) (dialer, acceptor *testenv.Process) {
	a, b := netlab.NewHost(tb, "a"), netlab.NewHost(tb, "b")
	for i := range n {
		addrs := func(host int) string { return fmt.Sprintf("10.%d.0.%d/24 10.%[1]d.1.%[2]d/24", i, host) }
		shape(i, netlab.Connect(a, b, fmt.Sprint("eth", i), addrs(1), addrs(2)))
	}
	dialer, acceptor = a.Start(h.dialer, env...), b.Start(h.acceptor, env...)
	dialer.Tell(testenv.Hear[worker.Address](acceptor.Pipe))
	return dialer, acceptor
}

func TestRailsTakeOneAddressOfEachInterfaceThatWorks(t *testing.T) {
	t.Parallel()
	data := workertest.Pattern(1, 2<<20)
	hosts := declareTwoHosts(t, 4, func(s *side) {
		s.Send(1, data)
		s.Tell(workertest.Rails(s.Endpoint))
	}, func(s *side) {
		s.Expect(1, data)
		s.Reach("received")
	})
	dialer, acceptor := hosts.start(t, 3, func(i int, l *netlab.Link) {
		if i == 1 {
			l.Cut()
		}
	}, "TAGWIRE_PATHS=all", "TAGWIRE_STREAMS=2")
	acceptor.Await("received")
	perLink := map[string]int{}
	for _, name := range testenv.Hear[[]string](dialer.Pipe) {
		perLink[strings.Split(name, ".")[1]]++
	}
	assert.Equal(t, map[string]int{"0": 2, "2": 2}, perLink)
}

func TestSilentRailIsReportedWithoutReconnecting(t *testing.T) {
	t.Parallel()
	report := func(s *side) {
		s.Reach("ready")
		<-s.Endpoint.Context().Done()
		cause := context.Cause(s.Endpoint.Context())
		require.ErrorIs(s, cause, endpoint.ErrPeerFailed)
		assert.Regexp(s, `the rail 10\.1\..* silent for .*TAGWIRE_LIVENESS`, cause.Error())
	}
	var last *netlab.Link
	dialer, acceptor := declareTwoHosts(t, 2, report, report).start(t, 2, func(_ int, l *netlab.Link) { last = l },
		"TAGWIRE_PATHS=2", "TAGWIRE_LIVENESS=2s", "TAGWIRE_RECONNECT=off", "TAGWIRE_INTERFACES=eth0,eth1")
	dialer.Await("ready")
	acceptor.Await("ready")
	last.Cut()
}

// On a slow link the end of the first connection comes long before the last pieces.
func TestMessageOnRailsOutlivesItsSender(t *testing.T) {
	t.Parallel()
	data := workertest.Pattern(1, 1<<20)
	dialer, acceptor := declareTwoHosts(t, 2, func(s *side) {
		s.Send(1, data)
		s.Reach("sent")
	}, func(s *side) {
		s.Expect(1, data)
		requireEnd(s, endpoint.ErrPeerFailed)
	}).start(t, 2, func(i int, l *netlab.Link) {
		if i == 1 {
			l.Limit(4 * netlab.Mbit)
		}
	}, "TAGWIRE_PATHS=2", "TAGWIRE_LIVENESS=off", "TAGWIRE_RECONNECT=off")
	dialer.Await("sent")
	dialer.Kill()
	acceptor.Wait()
}

// BenchmarkRails sends 16 MiB messages, one at a time, over links of limited rate.
func BenchmarkRails(b *testing.B) {
	const size = 16 << 20
	for _, c := range []struct {
		name           string
		links          []netlab.Rate // in Mbit/s
		eachFlow       bool
		streams, rails int
	}{
		{name: "100", links: []netlab.Rate{100}, streams: 1},
		{name: "25", links: []netlab.Rate{25}, streams: 1},
		{name: "100+100", links: []netlab.Rate{100, 100}, streams: 1, rails: 2},
		{name: "100+25", links: []netlab.Rate{100, 25}, streams: 1, rails: 2},
		{name: "1x50", links: []netlab.Rate{50}, eachFlow: true, streams: 1},
		{name: "4x50", links: []netlab.Rate{50}, eachFlow: true, streams: 4, rails: 4},
	} {
		b.Run(c.name, func(b *testing.B) {
			dialer, _ := declareTwoHosts(b, c.rails, func(s *side) {
				data := make([]byte, size)
				s.Reach("ready")
				for testenv.Hear[bool](s.Pipe) {
					s.Send(1, data)
					s.Expect(2, nil)
					s.Reach("delivered")
				}
				s.Send(1, nil)
			}, func(s *side) {
				for buf := make([]byte, size); s.Wait(s.Worker.IRecv(buf, tagmatch.Tag(1))).Len > 0; {
					s.Send(2, nil)
				}
			}).start(b, len(c.links), func(i int, l *netlab.Link) {
				if c.eachFlow {
					l.LimitEachFlow(c.links[i] * netlab.Mbit)
				} else {
					l.Limit(c.links[i] * netlab.Mbit)
				}
			}, "TAGWIRE_PATHS=all", fmt.Sprint("TAGWIRE_STREAMS=", c.streams))
			dialer.Await("ready")
			for b.Loop() {
				dialer.Tell(true)
				dialer.Await("delivered")
			}
			dialer.Tell(false)
			b.ReportMetric(float64(b.N)*size*8/float64(b.Elapsed()/time.Microsecond), "Mbit/s")
		})
	}
}
