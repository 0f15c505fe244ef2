package worker_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

func TestDialAFixedPort(t *testing.T) {
	processLanes(t, func(t *testing.T, lane string) {
		lanes := worker.WithLanes(lane, "tcp")
		server := testenv.NewRole(t, "server", func(tb testing.TB, pipe *testenv.Pipe) {
			listen := worker.WithListen(testenv.Hear[string](pipe))
			s := &side{TB: tb, Pipe: pipe, Worker: workertest.New(tb, lane, lanes, sharedSecret, listen)}
			s.Reach("listening")
			acceptSide(s)
			assert.Equal(s, []string{lane}, s.Endpoint.Lanes())
			swapMessages(s, bulky)
			s.Linger()
		}).Start()

		s := &side{TB: t, Pipe: server.Pipe, Worker: workertest.New(t, lane, lanes, sharedSecret, onLoopback)}
		earlier := workertest.New(t, "tcp")
		hostport := listeningAt(t, earlier)
		require.NoError(t, earlier.Close(s.Context()))
		s.Tell(hostport)
		s.Await("listening")

		var err error
		s.Endpoint, err = s.Worker.Dial(s.Context(), hostport)
		require.NoError(t, err)
		assert.Equal(t, []string{lane}, s.Endpoint.Lanes())
		swapMessages(s, bulky)

		again, err := s.Worker.Dial(s.Context(), " "+hostport+"\n")
		require.NoError(t, err)
		assert.Same(t, s.Endpoint, again)
		_, err = s.Worker.Accept(endsIn(t, time.Millisecond))
		assert.ErrorIs(t, err, context.DeadlineExceeded, "the peer has made no endpoint")
	})
}

func TestDialThroughAForwardedPort(t *testing.T) {
	const size = 16 << 20
	talk := func(s *side) {
		swapMessages(s, 1)
		swapMessages(s, size)
	}
	server := workertest.NewRole(t, "server", "tcp", talk, sharedSecret)
	var mu sync.Mutex
	forwarded := map[bool]int{}
	count := func(chunk []byte, _ int, toDialer bool) ([]byte, bool) {
		mu.Lock()
		defer mu.Unlock()
		forwarded[toDialer] += len(chunk)
		return chunk, false
	}
	s := dialRole(t, server, workertest.New(t, "tcp", sharedSecret), throughProxy(t, count))
	talk(s)
	require.NoError(t, s.Worker.Close(s.Context()))

	mu.Lock()
	defer mu.Unlock()
	assert.Greater(t, forwarded[false], size)
	assert.Greater(t, forwarded[true], size)
}

func TestDialErrors(t *testing.T) {
	w, ctx := workertest.New(t, "tcp", sharedSecret), unhurried(t)
	stranger := workertest.New(t, "tcp", worker.WithSecret([]byte("another")))
	dead := workertest.New(t, "tcp")
	cases := map[string]string{
		"":                       "want host:port",
		"127.0.0.1":              "want host:port",
		"127.0.0.1:99999":        "invalid port",
		listeningAt(t, stranger): "wrong secret",
		listeningAt(t, dead):     "refused",
		serveLoopback(t, sayAndListen("SSH-2.0-OpenSSH_9.6\r\n")): "not a tagwire peer",
		serveLoopback(t, func(net.Conn) {}):                       "hung up",
	}
	silent := serveLoopback(t, sayAndListen(""))
	require.NoError(t, dead.Close(ctx))
	for hostport, want := range cases {
		_, err := w.Dial(ctx, hostport)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, hostport)
	}

	_, err := w.Dial(endsIn(t, 20*time.Millisecond), silent)
	assert.ErrorIs(t, err, context.DeadlineExceeded)
	_, err = stranger.Accept(endsIn(t, time.Millisecond))
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	time.AfterFunc(20*time.Millisecond, func() { _ = w.Close(ctx) })
	_, err = w.Dial(ctx, silent)
	assert.ErrorIs(t, err, endpoint.ErrClosed)
}

func TestDialNamesBothVersions(t *testing.T) {
	// A hello has its sender's newest version at offset 0 and its oldest at 8.
	for name, direction := range map[string]bool{"newer acceptor": true, "newer dialer": false} {
		t.Run(name, func(t *testing.T) {
			var log syncedLog
			server := workertest.New(t, "tcp", sharedSecret, log.option())
			proxy := throughProxy(t, func(chunk []byte, offset int, toDialer bool) ([]byte, bool) {
				for i := range chunk {
					if at := offset + i; (at == 0 || at == 8) && (toDialer || !direction) {
						chunk[i] = 77
					}
				}
				return chunk, false
			})
			_, err := workertest.New(t, "tcp", sharedSecret).Dial(unhurried(t), proxy(listeningAt(t, server)))
			want := fmt.Sprintf("the peer speaks protocol version 77 and this side version %d", handshake.Version)
			assert.ErrorContains(t, err, want)
			if !direction {
				assert.Eventually(t, func() bool { return strings.Contains(log.String(), want) }, testenv.Patience, time.Millisecond)
			}
		})
	}
}

func TestAddressWithTheWrongSecret(t *testing.T) {
	everyLane(t, func(t *testing.T, lane string) {
		peer := startOn(lane, testenv.NewRole(t, "other", func(tb testing.TB, pipe *testenv.Pipe) {
			s, other := newSide(tb, pipe, lane)
			s.Await("refused")
			_, found := s.Worker.Endpoint(other.Peer())
			assert.False(s, found)
			s.Reach("checked")
			acceptSide(s)
			swapMessages(s, 8)
		}))
		s, other := newSide(t, peer.Pipe, lane)
		data, err := other.MarshalBinary()
		require.NoError(t, err)
		data[keyStart] ^= 1
		var wrong worker.Address
		require.NoError(t, wrong.UnmarshalBinary(withChecksum(data[:len(data)-crc32.Size])))

		_, err = s.Worker.Connect(s.Context(), wrong)
		assert.ErrorContains(t, err, lane+": ")
		assert.ErrorContains(t, err, "wrong secret")
		s.Reach("refused")
		s.Await("checked")
		connectSide(s, other)
		swapMessages(s, 8)
	})
}

// A syncedLog collects what goroutines write.
type syncedLog struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *syncedLog) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *syncedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *syncedLog) option() worker.Option {
	return worker.WithLogger(slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug})))
}

func TestSecretShowsNowhere(t *testing.T) {
	const secret = "swordfish-swordfish"
	var seen syncedLog
	opts := []worker.Option{worker.WithSecret([]byte(secret)), seen.option()}
	server, client, ctx := workertest.New(t, "tcp", opts...), workertest.New(t, "tcp", opts...), unhurried(t)
	record := throughProxy(t, func(chunk []byte, _ int, _ bool) ([]byte, bool) {
		_, _ = seen.Write(chunk)
		return chunk, false
	})
	hostport := record(listeningAt(t, server))
	ep, err := client.Dial(ctx, hostport)
	require.NoError(t, err)
	require.NoError(t, ep.Send(ctx, 1, []byte("in the clear")))
	_, refusal := workertest.New(t, "tcp").Dial(ctx, hostport)
	require.Error(t, refusal)
	require.NoError(t, client.Close(ctx))
	require.NoError(t, server.Close(ctx))
	require.Contains(t, seen.String(), "in the clear")
	require.Contains(t, seen.String(), "msg=connected")

	address := server.Address()
	type holder struct{ address worker.Address }
	for _, value := range []any{address, &address, holder{address}, server, ep, refusal} {
		fmt.Fprintf(&seen, "%v %+v %#v\n", value, value, value)
	}
	// Both handlers prefer MarshalText to String.
	slog.New(slog.NewTextHandler(&seen, nil)).Info("", "address", address, "pointer", &address, "worker", server)
	slog.New(slog.NewJSONHandler(&seen, nil)).Info("", "address", address, "pointer", &address, "worker", server)

	data, err := address.MarshalBinary()
	require.NoError(t, err)
	for _, b := range [][]byte{[]byte(secret)[:12], data[keyStart:][:12]} {
		for _, form := range []string{
			string(b), hex.EncodeToString(b), base64.RawURLEncoding.EncodeToString(b), base64.RawStdEncoding.EncodeToString(b),
			strings.Trim(fmt.Sprintf("%d", b), "[]"), strings.Trim(strings.TrimPrefix(fmt.Sprintf("%#v", b), "[]byte"), "{}"),
		} {
			assert.False(t, strings.Contains(seen.String(), form), "%q shows", form)
		}
	}
}

func TestStrangersDisturbNobody(t *testing.T) {
	server := testenv.NewRole(t, "server", func(tb testing.TB, pipe *testenv.Pipe) {
		s, _ := newSide(tb, pipe, "tcp")
		for range 2 {
			acceptSide(s)
			swapMessages(s, bulky)
		}
		_, err := s.Worker.Accept(endsIn(tb, time.Millisecond))
		assert.ErrorIs(s, err, context.DeadlineExceeded)
		s.Await("done")
		assert.NoError(s, s.Worker.Close(s.Context()))
	}).Start()
	before, address := newSide(t, server.Pipe, "tcp")
	connectSide(before, address)

	hello := []byte("\x02tagwire\x02")
	for greeting := range slices.Values(slices.Repeat([][]byte{
		nil,
		[]byte("GET / HTTP/1.1\r\n\r\n"),
		hello,
		append(bytes.Clone(hello), 0xff, 0xff),
		append(append(bytes.Clone(hello), 57, 0), make([]byte, 200)...),
		pattern(1, 4096),
	}, 10)) {
		conn, err := net.Dial("tcp", hostportOf(t, address))
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write(greeting)
		require.NoError(t, err)
	}

	swapMessages(before, bulky)
	after := &side{TB: t, Pipe: server.Pipe, Worker: workertest.New(t, "tcp")}
	connectSide(after, address)
	swapMessages(after, bulky)
	server.Reach("done")
	assert.Empty(t, server.Wait())
}
