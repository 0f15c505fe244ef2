package shm

import (
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = 30 * time.Second

func openLane(t testing.TB) *lane {
	t.Helper()
	l, err := open(tl.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, l.Close()) })
	return l.(*lane)
}

// connect returns both ends of a connection to l.
func connect(t testing.TB, l *lane) (dialed, accepted *net.UnixConn) {
	t.Helper()
	near, err := l.Dial(t.Context(), l.Listener().Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { near.Close() })
	far, err := l.Listener().Accept()
	require.NoError(t, err)
	t.Cleanup(func() { far.Close() })
	return near.(*net.UnixConn), far.(*net.UnixConn)
}

// A side is a started link and its receiver.
type side struct {
	*link
	frames, wakes int
}

func (s *side) Deliver(tl.Header, []byte) bool { s.frames++; return true }
func (*side) Place(tl.Header, int) []byte      { return nil }
func (*side) Placed(tl.Header, int)            {}
func (s *side) Wake()                          { s.wakes++ }

func start(t testing.TB, l tl.Link) *side {
	s := &side{link: l.(*link)}
	s.Start(s)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

func linkPair(t testing.TB, l *lane) (a, b *side) {
	t.Helper()
	near, far := connect(t, l)
	accepted := make(chan tl.Link, 1)
	go func() {
		link, err := l.Link(t.Context(), far, false)
		assert.NoError(t, err)
		accepted <- link
	}()
	dialed, err := l.Link(t.Context(), near, true)
	require.NoError(t, err)
	return start(t, dialed), start(t, <-accepted)
}

func alloc(t testing.TB, n int) []byte {
	t.Helper()
	b, err := mem.Alloc[byte](n)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, mem.Free(b)) })
	return b
}

func (s *side) expose(t testing.TB, b []byte, access tl.Access) []byte {
	t.Helper()
	key, ok := s.Expose(nil, mem.Of(b), access)
	require.True(t, ok)
	return key
}

// memoryFile makes a file such as a faulty peer might pass.
func memoryFile(t *testing.T, size int64, seals int) int {
	t.Helper()
	fd, err := unix.MemfdCreate("tagwire-test", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	require.NoError(t, err)
	t.Cleanup(func() { closeDescriptor(fd) })
	require.NoError(t, unix.Ftruncate(fd, size))
	_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	require.NoError(t, err)
	return fd
}

func devNull(t *testing.T) int {
	t.Helper()
	f, err := os.Open(os.DevNull)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return int(f.Fd())
}

// A census counts this process's descriptors and its mappings of memory files.
type census struct{ descriptors, mappings int }

func takeCensus(t *testing.T) census {
	t.Helper()
	fds, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	return census{descriptors: len(fds), mappings: strings.Count(string(maps), "/memfd:")}
}

// withoutDescriptors runs f while the process can open none.
func withoutDescriptors(t *testing.T, f func()) {
	t.Helper()
	var old unix.Rlimit
	require.NoError(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &old))
	require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: old.Max}))
	defer func() { require.NoError(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &old)) }()
	f()
}
