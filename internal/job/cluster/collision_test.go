package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// eachRoot runs a test with each form of TAGWIRE_ROOT. up reports whether rank 0 is there.
func eachRoot(t *testing.T, test func(t *testing.T, root string, up func() bool)) {
	t.Parallel()
	t.Run("address", func(t *testing.T) {
		t.Parallel()
		root := fmt.Sprint("127.0.0.1:", freePort(t))
		test(t, root, func() bool {
			conn, err := net.Dial("tcp", root)
			return err == nil && conn.Close() == nil
		})
	})
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		path := filepath.Join(t.TempDir(), "root")
		test(t, path, func() bool {
			_, err := os.Stat(path)
			return err == nil
		})
	})
}

// meetAsProcess is meet for one rank that another goroutine may claim too, as another process could.
func meetAsProcess(ctx context.Context, vars string) error {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	job, err := detect(vars)
	if err == nil {
		_, err = job.discovery.meet(ctx, participant{job, bootstrap.Entry{Rank: job.Rank, Size: job.Size}, slog.New(slog.DiscardHandler)})
	}
	return err
}

func TestRefusedRankFailsAndRankZeroWaitsOn(t *testing.T) {
	eachRoot(t, func(t *testing.T, root string, _ func() bool) {
		job := numbered(handJob+"%s TAGWIRE_SECRET=secret#", root)
		ctx, cancel := context.WithCancel(t.Context())
		first := make(chan error)
		go func() { first <- meet(ctx, t, job, "", 0)[0].err }()
		err := meet(ctx, t, job, "", 1)[0].err
		assert.ErrorIs(t, err, handshake.ErrSecret)
		assert.ErrorContains(t, err, "set TAGWIRE_SECRET to the same long random text on every rank")
		cancel()
		err = <-first
		assert.ErrorIs(t, err, context.Canceled)
		assert.Regexp(t, `waiting for ranks 1-2 to join \(the root has refused \d+ connections from (::1, )?127\.0\.0\.1.* for a wrong secret`, err)
	})
}

func TestTwoJobsAtOneRootFail(t *testing.T) {
	t.Parallel()
	// Job a has ranks 0 and 1, and would start with rank 2 of job b.
	for name, others := range map[string][]int{"with their rank 0": {0, 2}, "without it": {1, 2}} {
		t.Run(name, func(t *testing.T) {
			eachRoot(t, func(t *testing.T, root string, up func() bool) {
				job := numbered(handJob+"%s TAGWIRE_SECRET=s", root)
				errs := make(chan error)
				start := func(rank int) { go func() { errs <- meetAsProcess(t.Context(), job(rank)) }() }
				start(0)
				require.Eventually(t, up, testenv.Patience, time.Millisecond)
				start(1)
				for _, rank := range others {
					start(rank)
				}
				for range 4 {
					err := <-errs
					assert.ErrorContains(t, err, "two processes claim rank")
					assert.ErrorContains(t, err, "each needs its own root (TAGWIRE_ROOT) or secret (TAGWIRE_SECRET)")
				}
			})
		})
	}
}

func TestRankZeroWithAnotherSecretCannotEndAJob(t *testing.T) {
	t.Parallel()
	root := fmt.Sprint("127.0.0.1:", freePort(t))
	job := numbered(handJob+"%s TAGWIRE_SECRET=s", root)
	first := make(chan []outcome)
	go func() { first <- meet(t.Context(), t, job, "a", 0) }()
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", root)
		return err == nil && conn.Close() == nil
	}, testenv.Patience, time.Millisecond)
	assert.ErrorContains(t, meetAsProcess(t.Context(), job(0)+"-other"), "set TAGWIRE_ROOT")
	for _, o := range append(meet(t.Context(), t, job, "a", 1, 2), <-first...) {
		assert.NoError(t, o.err)
	}
}

func TestStaleFileWhosePortIsTaken(t *testing.T) {
	t.Parallel()
	tagwire := func(own handshake.Hello) func(net.Conn) {
		return func(conn net.Conn) { _, _ = handshake.Respond(t.Context(), conn, handshake.RandomKey(), own) }
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	for name, otherProgram := range map[string]func(net.Conn){
		"the root of a UniqueID": tagwire(handshake.Hello{Purpose: "bootstrap"}),
		"another posted root":    tagwire(handshake.Hello{ID: 7, Purpose: "bootstrap"}),
		"a worker":               tagwire(handshake.Hello{ID: 7}),
		"a web server": func(conn net.Conn) {
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
		},
		"a silent server": func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
	} {
		where := tcpnet.Location{Port: uint16(serve(t, otherProgram)), Addrs: []netip.Addr{netip.MustParseAddr("127.0.0.1")}}
		path := filepath.Join(t.TempDir(), "root")
		id := bootstrap.FormatID(bootstrap.RootInfo{Key: handshake.RandomKey(), Where: where}.Pack())
		require.NoError(t, os.WriteFile(path, []byte(id), 0o600))
		wg.Go(func() {
			late := make(chan struct{})
			time.AfterFunc(3500*time.Millisecond, func() { close(late) }) // a refused rank has given up by then
			outcomes := meetLate(t, numbered(handJob+"%s TAGWIRE_SECRET=s", path), late)
			assert.Len(t, outcomes, 3, name)
			for _, o := range outcomes {
				assert.NoError(t, o.err, name)
			}
		})
	}
}
