package peeruser

import (
	"net"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func connect(tb testing.TB, network, address string) (dialed, accepted net.Conn) {
	tb.Helper()
	listener, err := net.Listen(network, address)
	require.NoError(tb, err)
	defer listener.Close()
	dialed, err = net.Dial(network, listener.Addr().String())
	require.NoError(tb, err)
	tb.Cleanup(func() { dialed.Close() })
	accepted, err = listener.Accept()
	require.NoError(tb, err)
	tb.Cleanup(func() { accepted.Close() })
	return dialed, accepted
}

// check returns what each side finds.
func check(dialed, accepted net.Conn) []bool {
	first, second := NewCheck(dialed, true), NewCheck(accepted, false)
	defer first.Close()
	defer second.Close()
	first.Listen()
	second.Connect()
	return []bool{first.Same(), second.Same()}
}

func TestADirectConnectionProvesTheUser(t *testing.T) {
	assert.Equal(t, []bool{true, true}, check(connect(t, "tcp", "127.0.0.1:0")))
	assert.Equal(t, []bool{true, true}, check(connect(t, "unix", "@")))
}

func TestOtherConnectionsProveNothing(t *testing.T) {
	toProxy, _ := connect(t, "tcp", "127.0.0.1:0")
	_, fromProxy := connect(t, "tcp", "127.0.0.1:0")
	assert.Equal(t, []bool{false, false}, check(toProxy, fromProxy))
	assert.Equal(t, []bool{false, false}, check(net.Pipe()))
}

func TestTheOverflowIDIsBelievedWithinOneUserNamespace(t *testing.T) {
	role := testenv.NewRole(t, "nobody", func(tb testing.TB, _ *testenv.Pipe) {
		require.EqualValues(tb, overflowID(), os.Geteuid())
		require.False(tb, mapsEveryUser())
		assert.Equal(tb, []bool{true, true}, check(connect(tb, "tcp", "127.0.0.1:0")))
	})
	testenv.NeedRoot(t)
	self, err := unix.PidfdOpen(os.Getpid(), 0)
	require.NoError(t, err)
	defer closeDescriptor(self)
	namespace, err := unix.IoctlRetInt(self, pidfdGetUserNamespace)
	if err != nil {
		t.Skipf("needs Linux 6.11: %v", err)
	}
	closeDescriptor(namespace)
	role.StartWith(func(cmd *exec.Cmd) {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: int(overflowID()), HostID: os.Getuid(), Size: 1}}
	})
}
