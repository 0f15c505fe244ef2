package shm

import (
	"errors"
	"io"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/link/ring"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestLinkHoldsOneDescriptorAndLeavesNothing(t *testing.T) {
	l := openLane(t)
	x, y := alloc(t, 64), alloc(t, 64)
	before := takeCensus(t)
	a, b := linkPair(t, l)
	assert.Equal(t, before.descriptors+2, takeCensus(t).descriptors)

	require.NoError(t, b.Read(mem.Of(y), a.expose(t, x, tl.ReadAccess), 0, 64))
	b.expose(t, y, tl.WriteAccess) // this descriptor is never collected
	require.NoError(t, a.Close())
	require.NoError(t, b.Close())
	assert.Equal(t, before, takeCensus(t))
}

func TestShortFramesTouchLittleMemory(t *testing.T) {
	l := openLane(t)
	near, far := connect(t, l)
	file := memoryFile(t, int64(segmentSize(narrowBulk)), segmentSeals)
	dialer, err := newLink(near, file, true)
	require.NoError(t, err)
	acceptor, err := newLink(far, file, false)
	require.NoError(t, err)
	from, to := start(t, dialer), start(t, acceptor)
	for range 2000 {
		require.True(t, from.Send(tl.Header{}, make([]byte, 32)))
		_, err := to.Poll()
		require.NoError(t, err)
		from, to = to, from
	}
	var stat unix.Stat_t
	require.NoError(t, unix.Fstat(file, &stat))
	// With pages of 4 KiB, twelve are 48 KiB.
	assert.Less(t, stat.Blocks*512, int64(12*os.Getpagesize()))
}

func TestScribbledSegmentGivesAnError(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	for i := range a.segment {
		a.segment[i] = 0xa5
	}
	_, err := b.Poll()
	assert.ErrorIs(t, err, ring.ErrDamaged)
}

// flood fills the socket to the peer with doorbells.
func (s *side) flood(t *testing.T) {
	t.Helper()
	for {
		if err := unix.Sendmsg(int(s.socket), make([]byte, 1000), nil, nil, sendFlags); err != nil {
			require.ErrorIs(t, err, unix.EAGAIN)
			return
		}
	}
}

func TestEndIsFoundBehindAFlood(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	a.flood(t)
	require.True(t, b.Arm())
	require.True(t, a.Send(tl.Header{}, nil), "a full socket held up a frame")
	b.socket.ring() // unread, so that the connection ends with a reset
	require.NoError(t, a.Close())

	b.Signalled()
	_, err := b.Poll()
	require.NoError(t, err)
	assert.Equal(t, 1, b.frames)
	_, err = b.Poll()
	assert.ErrorIs(t, err, io.EOF)
}

func TestWakingDoesNotAllocate(t *testing.T) {
	a, b := linkPair(t, openLane(t))
	assert.Zero(t, testing.AllocsPerRun(99, func() {
		b.Arm()
		a.Send(tl.Header{}, nil)
		b.Signalled()
		_, _ = b.Poll() // a failure shows in the count
	}))
	assert.Equal(t, 100, b.frames)
}

// sleepUntil polls until the side has had n frames, and whenever the link allows
// it waits on epoll, which watches the link's descriptor.
func (s *side) sleepUntil(epoll, n int) error {
	for s.frames < n {
		if s.Arm() {
			var events [1]unix.EpollEvent
			ready, err := unix.EpollWait(epoll, events[:], int(patience.Milliseconds()))
			if errors.Is(err, unix.EINTR) {
				continue
			}
			if ready != 1 {
				return errors.Join(errors.New("a wake-up was lost"), err)
			}
			s.Signalled()
		}
		if _, err := s.Poll(); err != nil {
			return err
		}
	}
	return nil
}

func (s *side) watch(t *testing.T) (epoll int) {
	t.Helper()
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	require.NoError(t, err)
	t.Cleanup(func() { closeDescriptor(epoll) })
	fd, _ := s.Descriptor()
	require.NoError(t, unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}))
	return epoll
}

func TestNoWakeUpIsLost(t *testing.T) {
	const rounds = 5000
	a, b := linkPair(t, openLane(t))
	aEvents, bEvents := a.watch(t), b.watch(t)
	result := make(chan error)
	go func() {
		var err error
		for i := 1; i <= rounds && err == nil; i++ {
			err = b.sleepUntil(bEvents, i)
			b.Send(tl.Header{}, nil)
		}
		result <- err
	}()
	var err error
	for i := 1; i <= rounds && err == nil; i++ {
		a.Send(tl.Header{}, nil)
		err = a.sleepUntil(aEvents, i)
	}
	assert.NoError(t, err)
	assert.NoError(t, <-result)
}
