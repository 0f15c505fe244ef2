package tcpnet_test

import (
	"net"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/worker"
)

// refuseNetlink does to this process what systemd's RestrictAddressFamilies does.
func refuseNetlink(tb testing.TB) {
	const load, equals = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load}, // the call's number
		{Code: equals, K: unix.SYS_SOCKET, Jf: 3},
		{Code: load, K: 16}, // its first argument
		{Code: equals, K: unix.AF_NETLINK, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EAFNOSUPPORT)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(tb, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program)))
	require.Zero(tb, errno)
	_, err := net.Interfaces()
	require.ErrorIs(tb, err, unix.EAFNOSUPPORT)
}

func TestUnusualHostsFindEachOther(t *testing.T) {
	clone := func(testing.TB) { tcpnet.SetNamespaceID(7) }
	ipv4, ipv6 := [2]string{"10.9.0.1/24 10.0.0.1/24", "10.8.0.2/24 10.0.0.2/24"}, [2]string{"fd00::1/64", "fd00::2/64"}
	for name, c := range map[string]struct {
		prepare func(testing.TB)
		addrs   [2]string
		env     []string
	}{
		"no netlink":                {refuseNetlink, ipv4, nil},
		"no netlink, IPv6":          {refuseNetlink, ipv6, nil},
		"no netlink, one interface": {refuseNetlink, ipv4, []string{"TAGWIRE_INTERFACES=eth0"}},
		"clones":                    {clone, ipv4, nil},
		"clones on one port":        {clone, ipv4, []string{"TAGWIRE_PORTS=7000"}},
	} {
		t.Run(name, func(t *testing.T) {
			role := testenv.NewRole(t, "worker", func(tb testing.TB, parent *testenv.Pipe) {
				c.prepare(tb)
				w := workertest.New(tb, "tcp", worker.WithListen(""))
				parent.Tell(w.Address())
				ep, err := w.Connect(parent.Context(), testenv.Hear[worker.Address](parent))
				require.NoError(tb, err)
				s := workertest.Side{TB: tb, Pipe: parent, Worker: w, Endpoint: ep}
				s.Send(1, []byte("hello"))
				s.Expect(1, []byte("hello"))
			})
			a, b := netlab.NewHost(t, "host"), netlab.NewHost(t, "host")
			netlab.Connect(a, b, "eth0", c.addrs[0], c.addrs[1])
			near, far := a.Start(role, c.env...), b.Start(role, c.env...)
			near.Tell(testenv.Hear[worker.Address](far.Pipe))
			far.Tell(testenv.Hear[worker.Address](near.Pipe))
			near.Wait()
			far.Wait()
		})
	}
}
