package netlab_test

import (
	"io"
	"net"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// pair returns both ends of a connection from one host to an address of another.
func pair(t *testing.T, from, to *netlab.Host, addr string) (near, far net.Conn) {
	t.Helper()
	var l net.Listener
	to.Do(func() (err error) { l, err = net.Listen("tcp", net.JoinHostPort(addr, "0")); return err })
	defer l.Close()
	from.Do(func() (err error) {
		near, err = net.DialTimeout("tcp", l.Addr().String(), testenv.Patience)
		return err
	})
	far, err := l.Accept()
	require.NoError(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestRoleRunsOnItsHost(t *testing.T) {
	t.Parallel()
	role := testenv.NewRole(t, "look", func(tb testing.TB, parent *testenv.Pipe) {
		name, err := os.Hostname()
		require.NoError(tb, err)
		hosts, err := os.ReadFile("/etc/hosts")
		require.NoError(tb, err)
		interfaces, err := net.Interfaces()
		require.NoError(tb, err)
		parent.Tell([]string{name, string(hosts), interfaces[len(interfaces)-1].Name})
	})
	h := netlab.NewHost(t, "island")
	h.Replace("/etc/hosts", "127.0.1.1 island\n")
	h.Bridge("docker7", "172.17.0.1/16")
	assert.Equal(t, []string{"island", "127.0.1.1 island\n", "docker7"}, testenv.Hear[[]string](h.Start(role).Pipe))

	hosts, err := os.ReadFile("/etc/hosts")
	require.NoError(t, err)
	assert.NotContains(t, string(hosts), "island")
	_, err = net.InterfaceByName("docker7")
	assert.Error(t, err)
}

func TestCutLinkCarriesNothingUntilRestored(t *testing.T) {
	t.Parallel()
	a, b, fabric := netlab.NewHost(t, "a"), netlab.NewHost(t, "b"), netlab.NewSwitch(t)
	link := fabric.Plug(a, "eth0", "10.0.0.1/24 fd00::1/64")
	fabric.Plug(b, "eth0", "10.0.0.2/24 fd00::2/64")
	for _, addr := range []string{"10.0.0.2", "fd00::2"} {
		near, far := pair(t, a, b, addr)
		link.Cut()
		_, err := near.Write([]byte{1})
		require.NoError(t, err)
		require.NoError(t, far.SetDeadline(time.Now().Add(50*time.Millisecond)))
		_, err = far.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		link.Restore()
		require.NoError(t, far.SetDeadline(time.Now().Add(testenv.Patience)))
		_, err = far.Read(make([]byte, 1))
		require.NoError(t, err)
	}
}

func TestLimitsHoldTrafficBack(t *testing.T) {
	t.Parallel()
	const rate, size = 8 * netlab.Mbit, 128 << 10 // an eighth of a second
	a, b := netlab.NewHost(t, "a"), netlab.NewHost(t, "b")
	netlab.Connect(a, b, "eth0", "10.0.0.1/24", "10.0.0.2/24").Limit(rate)
	netlab.Connect(a, b, "eth1", "10.0.1.1/24", "10.0.1.2/24").LimitEachFlow(rate)
	for _, addr := range []string{"10.0.0.2", "10.0.1.2", "10.0.1.2"} {
		near, far := pair(t, a, b, addr)
		start := time.Now()
		go near.Write(make([]byte, size)) //nolint:errcheck // a failure shows in the read
		_, err := io.ReadFull(far, make([]byte, size))
		require.NoError(t, err)
		assert.Greater(t, time.Since(start), 80*time.Millisecond)
	}
	busy := regexp.MustCompile(`Sent \d{6,} bytes`)
	assert.Len(t, busy.FindAllString(a.Run("", "tc", "-s", "class", "show", "dev", "eth1"), -1), 2, "a class for each flow")
}
