package worker_test

import (
	"context"
	"slices"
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

// streamOnRequest sends long messages whenever it is told to, and then reports its endpoint's
// state and how long the slowest took.
func streamOnRequest(s *side) {
	s.Reach("ready")
	for seed := uint64(0); testenv.Hear[bool](s.Pipe); {
		var slowest time.Duration
		for range 4 {
			seed++
			data, start := pattern(seed, 1<<20), time.Now()
			s.Send(1, data)
			slowest = max(slowest, time.Since(start))
		}
		s.Tell(streamReport{s.Worker.Snapshot().Endpoints[0], slowest})
	}
}

type streamReport struct {
	worker.EndpointSnapshot
	Slowest time.Duration
}

func checkStream(s *side) {
	for seed, buf := uint64(1), make([]byte, 1<<20); ; seed++ {
		if _, err := s.Worker.Recv(s.Context(), buf, tagmatch.Tag(1).From(s.Endpoint.Peer())); err != nil {
			return // the sender has checked how its sends ended
		}
		workertest.RequireBytes(s, pattern(seed, len(buf)), buf)
	}
}

func streamOnce(sender *testenv.Process) streamReport {
	sender.Tell(true)
	return testenv.Hear[streamReport](sender.Pipe)
}

// startStream joins two hosts by two links, and returns the process that streams.
func startStream(tb testing.TB, rails int, env ...string) (sender *testenv.Process, links []*netlab.Link) {
	sender, _ = declareTwoHosts(tb, rails, streamOnRequest, checkStream).start(tb, 2, func(_ int, l *netlab.Link) { links = append(links, l) },
		append(env, "TAGWIRE_INTERFACES=eth0,eth1")...)
	sender.Await("ready")
	tb.Cleanup(func() {
		sender.Tell(false)
		sender.Wait()
	})
	return sender, links
}

func TestSilentRailIsDroppedAndUsedAgainOnceItIsBack(t *testing.T) {
	t.Parallel()
	sender, links := startStream(t, 2, "TAGWIRE_PATHS=2")
	onSecondLink := func(rail string) bool { return strings.HasPrefix(rail, "10.1.") }
	links[1].Cut()
	report := streamOnce(sender)
	assert.Regexp(t, `the rail 10\.1\..* has fallen silent`, report.LastReconnect)
	assert.False(t, slices.ContainsFunc(report.Rails, onSecondLink), report.Rails)

	links[1].Restore()
	for !slices.ContainsFunc(streamOnce(sender).Rails, onSecondLink) {
		time.Sleep(100 * time.Millisecond)
	}
}

func TestConnectionMovesToAnotherAddressAndBack(t *testing.T) {
	t.Parallel()
	sender, links := startStream(t, 0)
	links[0].Cut()
	assert.Regexp(t, `^tcp from 10\.1\.\S+ to 10\.1\.\S+ took over from tcp from 10\.0\.`, streamOnce(sender).LastReconnect)

	links[0].Restore()
	for !strings.HasPrefix(streamOnce(sender).LastReconnect, "tcp from 10.0.") {
		time.Sleep(100 * time.Millisecond)
	}
}

func TestPartitionIsOnlyADelay(t *testing.T) {
	t.Parallel()
	sender, links := startStream(t, 0)
	links[0].Cut()
	links[1].Cut()
	sender.Tell(true)
	time.Sleep(2500 * time.Millisecond) // long enough for searches to begin, and to fail
	links[1].Restore()
	assert.Equal(t, worker.StateOpen, testenv.Hear[streamReport](sender.Pipe).State)
}

// There is no liveness limit, so only the refusals can end the endpoint.
func TestRemotePeerIsDeadOnceEveryAddressRefuses(t *testing.T) {
	for _, victim := range []string{"dialer", "acceptor"} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			report := func(s *side) {
				s.Reach("ready")
				requireEnd(s, endpoint.ErrPeerFailed)
				assert.ErrorContains(s, context.Cause(s.Endpoint.Context()), "it takes no new connection")
			}
			killed, survivor := declareTwoHosts(t, 0, report, report).start(t, 2, func(int, *netlab.Link) {}, "TAGWIRE_LIVENESS=off")
			if victim == "acceptor" {
				killed, survivor = survivor, killed
			}
			killed.Await("ready")
			survivor.Await("ready")
			killed.Kill()
			survivor.Wait()
		})
	}
}

// BenchmarkSilentRail reports how long a stream of long messages stops when one of two links is lost in silence.
func BenchmarkSilentRail(b *testing.B) {
	sender, links := startStream(b, 2, "TAGWIRE_PATHS=2")
	var longest time.Duration
	for b.Loop() {
		links[1].Cut()
		longest = max(longest, streamOnce(sender).Slowest)
		links[1].Restore()
		for len(streamOnce(sender).Rails) < 2 {
			time.Sleep(100 * time.Millisecond)
		}
	}
	b.ReportMetric(0, "ns/op") // hides the time of the whole run
	b.ReportMetric(longest.Seconds(), "longest-s")
}

// BenchmarkReset reports how long a round trip takes if its connection is reset.
func BenchmarkReset(b *testing.B) {
	for _, encrypt := range []string{"off", "on"} {
		b.Run("encrypt="+encrypt, func(b *testing.B) {
			option := worker.WithSetting("ENCRYPT", encrypt)
			server := workertest.NewRole(b, "server", "tcp", func(s *side) { register(s, nil, echoHandler) }, sharedSecret, option)
			var c cutter
			s := dialRole(b, server, workertest.New(b, "tcp", sharedSecret, option, worker.WithDialOnly()), throughProxy(b, c.tap))
			s.Await("serving")
			var longest time.Duration
			for b.Loop() {
				c.left.Store(1)
				start := time.Now()
				requireEcho(s, nil, []byte("ping"))
				longest = max(longest, time.Since(start))
			}
			require.GreaterOrEqual(b, reconnects(s.Worker), b.N)
			b.ReportMetric(longest.Seconds()*1e3, "longest-ms")
		})
	}
}
