package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// A mockStore does the part of torchrun's store that we use, and hangs up on all else.
type mockStore struct{ values sync.Map }

func (s *mockStore) serve(conn net.Conn) {
	next := func(n int) string {
		b := make([]byte, n)
		if _, err := io.ReadFull(conn, b); err != nil {
			return ""
		}
		return string(b)
	}
	text := func() string {
		var n uint64
		_ = binary.Read(conn, binary.LittleEndian, &n)
		return next(int(n))
	}
	if next(5) != "\x00\xce\xf7\x85\x3c" {
		return
	}
	for {
		var reply []byte
		switch next(1) {
		case "\x01":
			s.values.Store(text(), text())
		case "\x03":
			value, ok := s.values.Load(text())
			if !ok {
				return
			}
			reply = appendStrings(nil, value.(string))
		case "\x05":
			next(8)
			reply = []byte{1}
			if _, ok := s.values.Load(text()); ok {
				reply[0] = 0
			}
		default:
			return
		}
		_, _ = conn.Write(reply)
	}
}

// The store keeps the ID from before the restart, and hosts differ in their counts.
func TestTorchrunRestartsTheRanks(t *testing.T) {
	store := new(mockStore)
	job := torchJob(serve(t, store.serve), agent+"TORCHELASTIC_RESTART_COUNT=#")
	first, err := detect(job(0))
	require.NoError(t, err)
	id, tried := staleID(t)
	store.values.Store("/tagwire/"+first.identity, id)
	assertMet(t, meetLate(t, job, tried), "a")
}

// Ranks 1 and 2 look for the store while its name does not resolve, and rank 0 afterwards.
func TestTorchrunOutlastsAFaultInNameResolution(t *testing.T) {
	resolved := resolveLate(t)
	job := torchJob(serve(t, new(mockStore).serve), agent+"MASTER_ADDR=node1.test.")
	assertMet(t, meetLate(t, job, resolved), "a")
}

func TestTorchrunOutlastsALostConnection(t *testing.T) {
	t.Parallel()
	store, lost := new(mockStore), atomic.Bool{}
	job := torchJob(serve(t, func(conn net.Conn) {
		if lost.Swap(true) {
			store.serve(conn)
		}
	}), agent)
	assertMet(t, meet(t.Context(), t, job, "a", 0, 1, 2), "a")
}

func TestRanksMeetWithoutAStrangeStore(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"", "a new protocol"} {
		port := serve(t, func(conn net.Conn) { _, _ = io.WriteString(conn, answer) })
		run := freeIdentity(fmt.Sprintf(`TORCHELASTIC_RUN_ID="%%s" MASTER_PORT="%d" `, port))
		assertMet(t, meet(t.Context(), t, torchJob(port, agent+"TORCHELASTIC_RUN_ID="+run), "a", 0, 1, 2), "a")
	}
}

func TestWhatTheStoreHoldsIsNotEnoughToJoin(t *testing.T) {
	t.Parallel()
	for _, home := range []string{"", "CONFIG=" + t.TempDir()} {
		store := new(mockStore)
		job := torchJob(serve(t, store.serve), agent+home)
		first, err := detect(job(0))
		require.NoError(t, err)
		assertPostedIDIsNoKey(t, job, func() (any, bool) { return store.values.Load("/tagwire/" + first.identity) })
	}
}

// assertPostedIDIsNoKey starts rank 0, and tries to join it with nothing but what it has posted.
func assertPostedIDIsNoKey(t *testing.T, job script, posting func() (any, bool)) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	wg.Go(func() { meet(ctx, t, job, "", 0) })
	require.Eventually(t, func() bool { _, posted := posting(); return posted }, testenv.Patience, time.Millisecond)
	text, _ := posting()
	id, err := bootstrap.ParseID(text.(string))
	require.NoError(t, err)
	posted, err := bootstrap.Unpack(id)
	require.NoError(t, err)
	for _, key := range []handshake.Key{posted.Key, rootKey(posted.Key, nil)} {
		_, err = bootstrap.Join(ctx, bootstrap.RootInfo{Key: key, Where: posted.Where}, bootstrap.Entry{Rank: 1, Size: 3})
		assert.True(t, errors.Is(err, handshake.ErrSecret) || errors.Is(err, handshake.ErrIdentity), "%v", err)
	}
}
