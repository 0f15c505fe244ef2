package tagnet_test

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/net/nettest"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tagnet"
	"github.com/tagwire/tagwire/worker"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/tagwire/tagwire/internal/test/testenv.readParent"))
}

const window = 1 << 20

// newHost makes a Host that is closed when the test ends.
func newHost(tb testing.TB, w *worker.Worker) *tagnet.Host {
	h, err := tagnet.NewHost(w)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
		defer cancel()
		assert.NoError(tb, h.Close(ctx))
	})
	return h
}

func listen(tb testing.TB, h *tagnet.Host) net.Listener {
	l, err := h.Listen("test")
	require.NoError(tb, err)
	return l
}

// A link is two workers in this process, of which the second listens.
type link struct {
	testing.TB
	ctx      context.Context
	workers  [2]*worker.Worker
	hosts    [2]*tagnet.Host
	endpoint *endpoint.Endpoint
	listener net.Listener
}

func newLink(tb testing.TB, lane string, opts ...worker.Option) *link {
	l := &link{TB: tb, ctx: testenv.Alone(tb).Context()}
	l.workers = [2]*worker.Worker{workertest.New(tb, lane, opts...), workertest.New(tb, lane, opts...)}
	l.hosts = [2]*tagnet.Host{newHost(tb, l.workers[0]), newHost(tb, l.workers[1])}
	l.listener = listen(tb, l.hosts[1])
	var err error
	l.endpoint, err = l.workers[0].Connect(l.ctx, l.workers[1].Address())
	require.NoError(tb, err)
	return l
}

// pipe makes a connection, both ends of which are closed when the test ends.
func (l *link) pipe() (*tagnet.Conn, net.Conn) {
	a, err := l.hosts[0].Dial(l.ctx, l.endpoint, "test")
	require.NoError(l, err)
	b, err := l.listener.Accept()
	require.NoError(l, err)
	l.Cleanup(func() { _, _ = a.Close(), b.Close() })
	return a, b
}

// eachLink runs a test on every lane, and once with every message by rendezvous.
func eachLink(t *testing.T, test func(l *link)) {
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) { test(newLink(t, lane)) })
	t.Run("rendezvous", func(t *testing.T) { test(newLink(t, "tcp", worker.WithSetting("TAGWIRE_EAGER_LIMIT", "0"))) })
}

func write(tb testing.TB, c net.Conn, data []byte) {
	n, err := c.Write(data)
	require.NoError(tb, err)
	require.Len(tb, data, n)
}

func expect(tb testing.TB, c net.Conn, want []byte) {
	got, err := io.ReadAll(c)
	require.NoError(tb, err)
	workertest.RequireBytes(tb, want, got)
}

func TestConformance(t *testing.T) {
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
		t.Parallel()
		l := newLink(t, lane)
		nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
			a, b := l.pipe()
			return a, b, func() { _, _ = a.Close(), b.Close() }, nil
		})
	})
}

func TestBothWriteBeforeEitherReads(t *testing.T) {
	eachLink(t, func(l *link) {
		a, b := l.pipe()
		question, answer := workertest.Pattern(1, window/2), workertest.Pattern(2, window/2)
		write(l, a, question)
		write(l, b, answer)
		require.NoError(l, a.CloseWrite())
		_, err := a.Write(question)
		require.ErrorIs(l, err, net.ErrClosed)
		expect(l, b, question)
		require.NoError(l, b.Close())
		expect(l, a, answer)
	})
}

func TestUnreadConnectionStallsOnlyItself(t *testing.T) {
	eachLink(t, func(l *link) {
		stalled, unread := l.pipe()
		data, written := workertest.Pattern(1, 3*window), 0
		for written < window*9/10 {
			require.NoError(l, stalled.SetWriteDeadline(time.Now().Add(20*time.Millisecond)))
			n, err := stalled.Write(data[written:])
			require.ErrorIs(l, err, os.ErrDeadlineExceeded)
			written += n
		}
		require.LessOrEqual(l, written, window)

		finish := func(from, to net.Conn, written int) {
			go func() {
				_, err := from.Write(data[written:])
				assert.NoError(l, err)
				assert.NoError(l, from.Close())
			}()
			expect(l, to, data)
		}
		a, b := l.pipe()
		finish(a, b, 0)
		require.NoError(l, stalled.SetWriteDeadline(time.Time{}))
		finish(stalled, unread, written)
	})
}

func TestCloseLeavesOnlyTheUsersMessages(t *testing.T) {
	eachLink(t, func(l *link) {
		own := l.endpoint.ISend(1<<48-1, []byte("own"))
		for range 20 {
			a, b := l.pipe()
			write(l, b, []byte("never read"))
			write(l, a, make([]byte, window/2))
			_, err := io.ReadFull(b, make([]byte, window/3))
			require.NoError(l, err)
			require.NoError(l, b.Close())
			_, err = a.Write(make([]byte, 2*window))
			require.ErrorIs(l, err, endpoint.ErrPeerClosed)
			require.NoError(l, a.Close())
		}
		_, err := l.hosts[0].Dial(l.ctx, l.endpoint, "other")
		require.ErrorIs(l, err, tagnet.ErrRefused)
		for _, h := range l.hosts {
			require.NoError(l, h.Close(l.ctx))
		}
		status, err := l.workers[1].Recv(l.ctx, make([]byte, 3), tagmatch.Any())
		require.NoError(l, err)
		require.EqualValues(l, uint64(1<<48-1), status.Tag)
		require.NoError(l, endpoint.WaitAll(l.ctx, own))
		for _, w := range l.workers {
			ctx, cancel := context.WithTimeout(l.ctx, 10*time.Millisecond)
			m, err := w.Scope(worker.MaxScope).Probe(ctx, tagmatch.Any())
			cancel()
			require.Error(l, err, "a message with tag %x is left", m.Tag)
		}
	})
}

func TestUsersMessagesNeverMeetAConnections(t *testing.T) {
	eachLink(t, func(l *link) {
		// These tags include the ones that open and close a connection.
		tags := []uint64{1<<45 | 1, 0xFFFF<<48 | 1<<45 | 1, 1<<64 - 1}
		var wildcards []endpoint.Request
		for range tags {
			wildcards = append(wildcards, l.workers[1].IRecv(make([]byte, 100), tagmatch.Any()))
		}
		pass := func(from, to net.Conn, data []byte) {
			write(l, from, data)
			got := make([]byte, len(data))
			_, err := io.ReadFull(to, got)
			require.NoError(l, err)
			workertest.RequireBytes(l, data, got)
		}
		a, b := l.pipe()
		for _, data := range [][]byte{[]byte("short"), workertest.Pattern(1, window/2)} {
			pass(a, b, data)
			pass(b, a, data)
		}
		for i, tag := range tags {
			require.False(l, wildcards[i].Test())
			require.NoError(l, l.endpoint.Send(l.ctx, tag, []byte("\x01c")))
			status, err := wildcards[i].Wait(l.ctx)
			require.NoError(l, err)
			require.Equal(l, tag, status.Tag)
		}
		pass(a, b, []byte("still open"))
	})
}

func TestCallsFailAtOnceWhileACloseWaitsForThePeer(t *testing.T) {
	l := newLink(t, "tcp", worker.WithSetting("TAGWIRE_EAGER_LIMIT", "0"))
	a, b := l.pipe()
	write(t, a, []byte("unread"))
	require.NoError(t, a.Close())
	for range 50 { // to meet each stage of the close
		_, err := a.Write([]byte("late"))
		require.ErrorIs(t, err, net.ErrClosed)
		_, err = a.Read(make([]byte, 1))
		require.ErrorIs(t, err, net.ErrClosed)
		time.Sleep(time.Millisecond)
	}
	expect(t, b, []byte("unread"))
}

func TestCloseAfterThePeersHostHasGone(t *testing.T) {
	eachLink(t, func(l *link) {
		a, _ := l.pipe()
		require.NoError(l, l.hosts[1].Close(l.ctx))
		expect(l, a, nil)
		require.NoError(l, l.hosts[0].Close(l.ctx))
		require.NoError(l, l.endpoint.Close(l.ctx))
	})
}

func TestHostThatGivesUpDoesNotFakeAnEnd(t *testing.T) {
	opt := worker.WithSetting("TAGWIRE_EAGER_LIMIT", "0")
	w, other := workertest.New(t, "tcp", opt), workertest.New(t, "tcp", opt)
	l := listen(t, newHost(t, other))
	h, err := tagnet.NewHost(w)
	require.NoError(t, err)
	a, err := tagnet.Dialer{Host: h, To: other.Address(), Service: "test"}.DialContext(t.Context(), "", "")
	require.NoError(t, err)
	b, err := l.Accept()
	require.NoError(t, err)
	write(t, a, []byte("lost"))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	require.ErrorContains(t, h.Close(ctx), "has not read")
	_, err = io.ReadAll(b)
	require.ErrorIs(t, err, endpoint.ErrPeerFailed)
}

func TestMistakes(t *testing.T) {
	l := newLink(t, "self")
	_, err := tagnet.NewHost(l.workers[0])
	require.ErrorContains(t, err, "has a Host already")
	_, err = l.hosts[1].Listen("test")
	require.ErrorContains(t, err, "has a listener already")
	_, err = l.hosts[0].Dial(l.ctx, l.endpoint, strings.Repeat("x", 256))
	require.ErrorContains(t, err, "1 to 255 bytes")
	_, err = l.hosts[1].Dial(l.ctx, l.endpoint, "test")
	require.ErrorContains(t, err, "this Host's worker")

	ctx, cancel := context.WithTimeout(l.ctx, 10*time.Millisecond)
	defer cancel()
	ep, err := l.workers[0].Connect(l.ctx, workertest.New(t, "self").Address())
	require.NoError(t, err)
	_, err = l.hosts[0].Dial(ctx, ep, "test")
	require.ErrorContains(t, err, "may have no Host")
	require.True(t, os.IsTimeout(err))

	require.NoError(t, l.workers[1].Close(l.ctx))
	_, err = l.listener.Accept()
	require.ErrorIs(t, err, endpoint.ErrClosed)
}

func TestWriteAndReadDoNotAllocate(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector a sync.Pool drops what it is given")
	}
	workertest.Each(t, workertest.AllLanes, func(t *testing.T, lane string) {
		a, b := newLink(t, lane).pipe()
		buf := make([]byte, 1000)
		assert.Zero(t, testing.AllocsPerRun(1000, func() {
			_, err := a.Write(buf)
			if err == nil {
				_, err = io.ReadFull(b, buf[:400])
			}
			if err == nil {
				_, err = io.ReadFull(b, buf[400:])
			}
			if err != nil {
				t.Fatal(err)
			}
		}))
	})
}
