package shm

import (
	"context"
	"crypto/rand"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestDialOutOfReach(t *testing.T) {
	l := openLane(t)
	require.NoError(t, l.Listener().Close())
	_, err := l.Dial(t.Context(), l.Listener().Addr().String())
	assert.ErrorContains(t, err, "another host")
}

func TestDialKeepsToLaneAddresses(t *testing.T) {
	other, err := net.Listen("unix", "@other-"+rand.Text())
	require.NoError(t, err)
	defer other.Close()
	_, err = openLane(t).Dial(t.Context(), other.Addr().String())
	assert.ErrorContains(t, err, "not the address of a shm lane")
}

func TestDialWaitsOutAFullBacklog(t *testing.T) {
	l := openLane(t)
	address := l.Listener().Addr().String()
	raw, err := l.Listener().(*net.UnixListener).SyscallConn()
	require.NoError(t, err)
	require.NoError(t, raw.Control(func(fd uintptr) { assert.NoError(t, unix.Listen(int(fd), 0)) }))
	first, err := l.Dial(t.Context(), address) // a backlog of zero holds one
	require.NoError(t, err)
	defer first.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	_, err = l.Dial(ctx, address)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		time.Sleep(20 * time.Millisecond)
		if c, err := l.Listener().Accept(); err == nil {
			c.Close()
		}
	})
	second, err := l.Dial(t.Context(), address)
	require.NoError(t, err)
	second.Close()
}

func TestBadOfferIsRefusedWithItsReason(t *testing.T) {
	size := int64(segmentSize(narrowBulk))
	for reason, c := range map[string]struct {
		version byte
		files   []int
	}{
		"different versions":        {version + 1, []int{memoryFile(t, size, segmentSeals)}},
		"passed no memory file":     {version, nil},
		"not that of a memory file": {version, []int{devNull(t)}},
		"not sealed":                {version, []int{memoryFile(t, size, unix.F_SEAL_GROW), devNull(t), devNull(t)}},
		"has 4096 bytes":            {version, []int{memoryFile(t, 4096, segmentSeals)}},
		"mapping":                   {version, []int{memoryFile(t, size, segmentSeals|unix.F_SEAL_WRITE)}},
	} {
		t.Run(reason, func(t *testing.T) {
			l := openLane(t)
			before := takeCensus(t)
			near, far := connect(t, l)
			_, _, err := near.WriteMsgUnix([]byte{c.version, 0}, unix.UnixRights(c.files...), nil)
			require.NoError(t, err)
			_, err = l.Link(t.Context(), far, false)
			assert.ErrorContains(t, err, reason)
			assert.ErrorContains(t, readMessage(near, nil), reason)
			require.NoError(t, near.Close())
			assert.Equal(t, before, takeCensus(t))
		})
	}
}

func TestFailedOfferLeavesNothing(t *testing.T) {
	for want, peer := range map[string]func(*net.UnixConn, context.CancelFunc){
		"out of luck":      func(c *net.UnixConn, _ context.CancelFunc) { assert.NoError(t, writeMessage(c, "out of luck", nil)) },
		"EOF":              func(c *net.UnixConn, _ context.CancelFunc) { assert.NoError(t, c.CloseWrite()) },
		"context canceled": func(_ *net.UnixConn, cancel context.CancelFunc) { cancel() },
	} {
		t.Run(want, func(t *testing.T) {
			l := openLane(t)
			before := takeCensus(t)
			near, far := connect(t, l)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := make(chan error)
			go func() {
				_, err := l.Link(ctx, near, true)
				result <- err
			}()
			assert.NoError(t, readMessage(far, nil))
			peer(far, cancel)
			assert.ErrorContains(t, <-result, want)
			require.NoError(t, far.Close())
			assert.Equal(t, before, takeCensus(t))
		})
	}
}

func TestDescriptorLimitIsNamedOnBothSides(t *testing.T) {
	for _, dialed := range []bool{false, true} {
		l := openLane(t)
		starved, other := connect(t, l)
		if !dialed {
			require.NoError(t, writeMessage(other, "", unix.UnixRights(memoryFile(t, int64(segmentSize(narrowBulk)), segmentSeals))))
		}
		withoutDescriptors(t, func() {
			_, err := l.Link(t.Context(), starved, dialed)
			assert.ErrorContains(t, err, "ulimit -n")
		})
		assert.ErrorContains(t, readMessage(other, nil), "ulimit -n")
	}
}
