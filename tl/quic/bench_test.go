package quic

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/net/secure"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

const (
	benchMessage = 4 << 20
	benchRound   = 8 // messages
)

// BenchmarkStream moves the same bytes over loopback in each of several ways. They
// take turns, so that a change in the machine's speed meets them all.
func BenchmarkStream(b *testing.B) {
	ways := []struct {
		name  string
		round func()
		spent time.Duration
	}{
		{name: "bare", round: bareRound(b)},
		{name: "lane", round: laneRound(b, "quic")},
		{name: "tls", round: laneRound(b, "tcp", worker.WithSetting("TAGWIRE_ENCRYPT", "on"))},
	}
	for _, way := range ways {
		way.round()
	}
	for b.Loop() {
		for i := range ways {
			start := time.Now()
			ways[i].round()
			ways[i].spent += time.Since(start)
		}
	}
	for _, way := range ways {
		b.ReportMetric(float64(b.N)*benchRound*benchMessage/1e6/way.spent.Seconds(), way.name+"-MB/s")
	}
	b.ReportMetric(100*ways[0].spent.Seconds()/ways[1].spent.Seconds(), "lane-%-of-bare")
}

func together(fns ...func()) {
	var running sync.WaitGroup
	for _, fn := range fns {
		running.Go(fn)
	}
	running.Wait()
}

// bareRound uses one stream of quic-go, as it comes.
func bareRound(b *testing.B) func() {
	listener, err := quic.ListenAddr("127.0.0.1:0", secure.Acceptor(), nil)
	require.NoError(b, err)
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(b, err)
	transport := &quic.Transport{Conn: udp}
	near, err := transport.Dial(b.Context(), listener.Addr(), secure.Dialer(), nil)
	require.NoError(b, err)
	far, err := listener.Accept(b.Context())
	require.NoError(b, err)
	b.Cleanup(func() {
		assert.NoError(b, far.CloseWithError(0, ""))
		assert.NoError(b, listener.Close())
		assert.NoError(b, closeTransport(transport))
	})
	out, err := near.OpenUniStream()
	require.NoError(b, err)
	accept := sync.OnceValues(func() (*quic.ReceiveStream, error) { return far.AcceptUniStream(b.Context()) })

	src, dst := workertest.Pattern(1, benchMessage), make([]byte, benchMessage)
	return func() {
		together(func() {
			for range benchRound {
				_, err := out.Write(src)
				assert.NoError(b, err)
			}
		}, func() {
			in, err := accept()
			for i := 0; i < benchRound && err == nil; i++ {
				_, err = io.ReadFull(in, dst)
			}
			assert.NoError(b, err)
		})
	}
}

func laneRound(b *testing.B, lane string, opts ...worker.Option) func() {
	from, to := workertest.New(b, lane, opts...), workertest.New(b, lane, opts...)
	ep, err := from.Connect(b.Context(), to.Address())
	require.NoError(b, err)
	src, dst := workertest.Pattern(1, benchMessage), make([]byte, benchMessage)
	return func() {
		var sends, receives []endpoint.Request
		for range benchRound {
			receives = append(receives, to.IRecv(dst, tagmatch.Any()))
			sends = append(sends, ep.ISend(0, src))
		}
		together(
			func() { assert.NoError(b, endpoint.WaitAll(b.Context(), sends...)) },
			func() { assert.NoError(b, endpoint.WaitAll(b.Context(), receives...)) },
		)
	}
}
