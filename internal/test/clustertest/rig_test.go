//go:build linux && !race

package clustertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// What testdata/rank prints. Ranks that each took themselves for the whole job would all print a line.
const (
	alone     = "ranks: 1, hosts: 1\n"
	onOneHost = "ranks: 4, hosts: 1\n"
	onTwo     = "ranks: 4, hosts: 2\n"
)

// noHome is a setting under which no key file can be read or made.
const noHome = "XDG_CONFIG_HOME=" + os.DevNull

func build(tb testing.TB, name string) string {
	path := filepath.Join(tb.TempDir(), name)
	out, err := exec.CommandContext(tb.Context(), "go", "build", "-buildvcs=false", "-o", path, "./testdata/"+name).CombinedOutput()
	require.NoError(tb, err, "go build: %s", out)
	return path
}

// find returns the path of a launcher's program, or skips the test.
func find(t *testing.T, variable, program string) string {
	name := program
	if prefix := os.Getenv(variable); prefix != "" {
		name = filepath.Join(prefix, "bin", program)
		if _, err := os.Stat(name); err != nil {
			name = filepath.Join(prefix, "sbin", program)
		}
	}
	path, err := exec.LookPath(name)
	if err != nil {
		testenv.Skip(t, "needs %s: put it on PATH, or set %s to its prefix", program, variable)
	}
	return path
}

// command makes a command for a host. It runs in a PID namespace of its own, so that
// its end, or the test's, is the end of all that it has started.
func command(ctx context.Context, host *netlab.Host, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "unshare", append([]string{"--pid", "--kill-child", "--mount-proc"}, args...)...)
	cmd.Env = append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = testenv.Patience
	host.Enter(cmd)
	return cmd
}

// execute is cmd.Run. A child is killed when the thread that started it ends, and
// netlab ends any thread that it is given, so this one is kept from it.
func execute(cmd *exec.Cmd) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cmd.Run()
}

// A lab is two hosts that know each other as node1 and node2, and share a home that is empty at first.
type lab struct {
	hosts  [2]*netlab.Host
	config string   // the folder for configuration in that home
	env    []string // for every command
}

func newLab(t *testing.T) *lab {
	l := &lab{hosts: [2]*netlab.Host{netlab.NewHost(t, "node1"), netlab.NewHost(t, "node2")}, config: t.TempDir()}
	l.env = []string{"XDG_CONFIG_HOME=" + l.config, "TMPDIR=" + t.TempDir(), "TAGWIRE_SECRET=", "TAGWIRE_ENCRYPT="}
	netlab.Connect(l.hosts[0], l.hosts[1], "eth0", "10.0.0.1/24", "10.0.0.2/24")
	for _, h := range l.hosts {
		h.Replace("/etc/hosts", "127.0.0.1 localhost\n10.0.0.1 node1\n10.0.0.2 node2\n")
	}
	return l
}

// with returns the same lab with more variables.
func (l *lab) with(env ...string) *lab {
	return &lab{l.hosts, l.config, slices.Concat(l.env, env)}
}

// try runs a command on a host, and fails the test only if it does not end.
func (l *lab) try(t *testing.T, host int, input string, args ...string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	var out, errs strings.Builder
	cmd := command(ctx, l.hosts[host], l.env, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	err = execute(cmd)
	assert.NoError(t, ctx.Err(), "%v has not ended: %s%s", args, &out, &errs)
	return out.String(), errs.String(), err
}

// run runs a command on the first host, and returns what it prints.
func (l *lab) run(t *testing.T, args ...string) string { return l.runOnEach(t, args) }

// runOnEach runs the commands at once, each on the host in its position, and returns all that they print.
func (l *lab) runOnEach(t *testing.T, commands ...[]string) string {
	printed := make([]string, len(commands))
	var wg sync.WaitGroup
	for host, args := range commands {
		wg.Go(func() {
			stdout, stderr, err := l.try(t, host, "", args...)
			assert.NoError(t, err, "%v: %s", args, stderr)
			printed[host] = stdout
		})
	}
	wg.Wait()
	return strings.Join(printed, "")
}

// assertIsolatedRanksFail starts ranks on one host that each have their own network namespace.
func (l *lab) assertIsolatedRanksFail(t *testing.T, program string, launcher ...string) {
	_, stderr, err := l.try(t, 0, "", append(launcher, "unshare", "--net", "sh", "-c", `ip link set lo up && exec "$0"`, program)...)
	assert.Error(t, err)
	assert.Regexp(t, "network namespace.*set TAGWIRE_ROOT", stderr)
}

// together runs subtests at once. They spend their time waiting, so the limit of t.Parallel would only slow them.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var wg sync.WaitGroup
	for name, test := range tests {
		wg.Go(func() { t.Run(name, test) })
	}
	wg.Wait()
}
