package rdmatest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/internal/sys/rdmadev"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	_ "github.com/tagwire/tagwire/tl/rdma"
	"github.com/tagwire/tagwire/worker"
)

// A handicap is what is wrong with one process.
type handicap struct {
	start  func(cmd *exec.Cmd) // adjusts its command
	within func(tb testing.TB) // runs in it, before it makes a worker
}

// connect has a handicapped process dial a sound one and exchange messages of the given
// sizes with it. It returns the lane that they used, and the reason if that is not rdma.
func connect(t *testing.T, h handicap, sizes ...int) (lane, refusal string) {
	const lanes = "rdma,tcp"
	role := testenv.NewRole(t, "handicapped", func(tb testing.TB, parent *testenv.Pipe) {
		if h.within != nil {
			h.within(tb)
		}
		w := workertest.New(tb, lanes)
		ep, err := w.Connect(parent.Context(), testenv.Hear[worker.Address](parent))
		require.NoError(tb, err)
		var reason string
		for _, r := range ep.Refusals() {
			if r.Lane == "rdma" {
				reason = r.Error()
			}
		}
		parent.Tell(reason)
		s := &workertest.Side{TB: tb, Pipe: parent, Worker: w, Endpoint: ep}
		for _, n := range sizes {
			s.Expect(1, workertest.Pattern(1, n))
			s.Send(2, workertest.Pattern(2, n))
		}
		parent.Linger()
	})
	w := workertest.New(t, lanes)
	peer := role.StartWith(func(cmd *exec.Cmd) {
		if h.start != nil {
			h.start(cmd)
		}
	})
	peer.Tell(w.Address())
	ep, err := w.Accept(peer.Context())
	require.NoError(t, err)
	refusal = testenv.Hear[string](peer.Pipe)
	s := &workertest.Side{TB: t, Pipe: peer.Pipe, Worker: w, Endpoint: ep, Peer: peer}
	for _, n := range sizes {
		s.Send(1, workertest.Pattern(1, n))
		s.Expect(2, workertest.Pattern(2, n))
	}
	return strings.Join(ep.Lanes(), ","), refusal
}

// requireFallback checks that messages go by tcp, for a reason that matches a pattern.
func requireFallback(t *testing.T, h handicap, reason string) {
	lane, refusal := connect(t, h, 8, 200<<10)
	assert.Equal(t, "tcp", lane)
	assert.Regexp(t, reason, refusal)
	t.Log(refusal)
}

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Skip(t, "needs root, to make a mount namespace")
	}
}

// ownMounts keeps what a process mounts from the rest of the machine.
func ownMounts(cmd *exec.Cmd) { cmd.SysProcAttr.Unshareflags |= unix.CLONE_NEWNS }

// nobody is a user whom permissions and limits hold back, as they do not root.
const nobody = 65534

func TestNoLibrary(t *testing.T) {
	testenv.NeedRDMA(t)
	requireFallback(t, handicap{start: func(cmd *exec.Cmd) {
		dir := t.TempDir() // The loader stops at the first file of the name.
		require.NoError(t, os.WriteFile(filepath.Join(dir, "libibverbs.so.1"), nil, 0o600))
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+dir)
	}}, `cannot load libibverbs \(.*libibverbs\.so\.1.*install`)
}

func TestNoDevice(t *testing.T) {
	testenv.NeedRDMA(t)
	needRoot(t)
	for name, c := range map[string]struct{ hidden, reason string }{
		"in the kernel":    {"/sys/class/infiniband", "no RDMA device"},
		"in the container": {"/dev/infiniband", `/dev/infiniband/uverbs\d+: no such file.*container`},
	} {
		t.Run(name, func(t *testing.T) {
			requireFallback(t, handicap{ownMounts, func(tb testing.TB) {
				require.NoError(tb, unix.Mount("empty", c.hidden, "tmpfs", 0, ""))
			}}, c.reason)
		})
	}
}

func TestNoPermission(t *testing.T) {
	testenv.NeedRDMA(t)
	needRoot(t)
	requireFallback(t, handicap{ownMounts, func(tb testing.TB) {
		// Make the same nodes anew, for root alone.
		nodes, err := filepath.Glob("/dev/infiniband/uverbs*")
		require.NoError(tb, err)
		stats := make([]unix.Stat_t, len(nodes))
		for i, node := range nodes {
			require.NoError(tb, unix.Stat(node, &stats[i]))
		}
		require.NoError(tb, unix.Mount("nodes", "/dev/infiniband", "tmpfs", 0, ""))
		for i, node := range nodes {
			require.NoError(tb, unix.Mknod(node, unix.S_IFCHR|0o600, int(stats[i].Rdev)))
		}
		require.NoError(tb, syscall.Setuid(nobody))
	}}, `/dev/infiniband/uverbs\d+: permission denied`)
}

func TestChangeOfUser(t *testing.T) {
	testenv.NeedRDMA(t)
	needRoot(t)
	lane, refusal := connect(t, handicap{within: func(tb testing.TB) {
		require.NoError(tb, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 8 << 20, Max: 8 << 20}))
		// This makes it likely that the thread which opens the device also runs the trial.
		runtime.GOMAXPROCS(1)
		require.NoError(tb, syscall.Setuid(nobody))
	}}, 8, 200<<10)
	// An adapter takes work without a system call, and does not mind.
	if _, err := os.Stat("/sys/class/infiniband/rxe0"); err == nil {
		assert.Equal(t, "tcp", lane)
		assert.Regexp(t, "permission denied.*changed its user", refusal)
	}
}

func TestUnknownDeviceName(t *testing.T) {
	testenv.NeedRDMA(t)
	ports, err := rdmadev.Ports()
	require.NoError(t, err)
	for _, name := range []string{"nosuch0", ports[0].Device + ":99"} {
		names := worker.WithSetting("RDMA_DEVICES", ports[0].Device+","+name)
		_, err := worker.New(worker.WithLanes("rdma", "tcp"), worker.WithListen("127.0.0.1:0"), names)
		require.ErrorContains(t, err, fmt.Sprintf("TAGWIRE_RDMA_DEVICES has %q", name))
		assert.ErrorContains(t, err, fmt.Sprint(ports))
		workertest.New(t, "tcp", names) // which has no use for the setting
	}
}

func lockedMemory(limit uint64) handicap {
	return handicap{func(cmd *exec.Cmd) {
		// The user changes before the start: Setuid would give each thread credentials of
		// its own, and Soft-RoCE takes sends only with those that opened the device.
		if os.Geteuid() == 0 {
			cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
			cmd.Path = "/proc/self/exe" // its folder may be closed to that user
		}
	}, func(tb testing.TB) {
		require.NoError(tb, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: limit, Max: limit}))
	}}
}

func TestLockedMemoryOf64KiB(t *testing.T) {
	testenv.NeedRDMA(t)
	requireFallback(t, lockedMemory(64<<10), "64 ?KiB.*ulimit -l")
}

// The last message cannot be registered, so it must go through the lane's own buffers.
func TestLockedMemoryOf8MiB(t *testing.T) {
	testenv.NeedRDMA(t)
	lane, refusal := connect(t, lockedMemory(8<<20), 8, 1<<20, 9<<20)
	assert.Equal(t, "rdma", lane, refusal)
}
