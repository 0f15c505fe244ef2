//go:build linux && !race

package clustertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/netlab"
	"github.com/tagwire/tagwire/internal/testenv"
)

// An example prints one line, on rank 0, that is the same for any number of ranks.
// Ranks that each took themselves for the whole job would all print it.
type example struct {
	command []string
	want    string
}

func buildExample(t *testing.T) example {
	path := filepath.Join(t.TempDir(), "jacobi")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-o", path, "../../examples/jacobi").CombinedOutput()
	require.NoError(t, err, "go build: %s", out)
	e := example{command: []string{path, "-size", "23", "-steps", "20"}}
	out, err = exec.CommandContext(t.Context(), path, e.command[1:]...).Output()
	require.NoError(t, err)
	require.Contains(t, string(out), "mean temperature")
	e.want = string(out)
	return e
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

// run runs the example under a launcher, and returns what it prints.
func (e example) run(t *testing.T, host *netlab.Host, env []string, launcher ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, host, env, append(launcher, e.command...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	assert.NoError(t, execute(cmd), "%v: %s", launcher, &stderr)
	return stdout.String()
}

// twoHosts returns two hosts that know each other as node1 and node2.
func twoHosts(t *testing.T) [2]*netlab.Host {
	hosts := [2]*netlab.Host{netlab.NewHost(t, "node1"), netlab.NewHost(t, "node2")}
	netlab.Connect(hosts[0], hosts[1], "eth0", "10.0.0.1/24", "10.0.0.2/24")
	for _, h := range hosts {
		h.Replace("/etc/hosts", "127.0.0.1 localhost\n10.0.0.1 node1\n10.0.0.2 node2\n")
	}
	return hosts
}

func TestLaunchers(t *testing.T) {
	e := buildExample(t)
	for name, test := range map[string]func(*testing.T, example){
		"Open MPI": testOpenMPI, "Hydra": testHydra, "torchrun": testTorchrun, "Slurm": testSlurm,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, e)
		})
	}
}

func testOpenMPI(t *testing.T, e example) {
	mpirun := find(t, "TWTEST_MPI", "mpirun")
	if version, _ := exec.CommandContext(t.Context(), mpirun, "--version").Output(); !strings.Contains(string(version), "Open MPI") {
		testenv.Skip(t, "%s is not Open MPI's: set TWTEST_MPI to the prefix of that", mpirun)
	}
	assert.Equal(t, e.want, e.run(t, twoHosts(t)[0], []string{"TMPDIR=" + t.TempDir()},
		mpirun, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "4"))
}

func testHydra(t *testing.T, e example) {
	hydra := find(t, "TWTEST_MPICH", "mpiexec.hydra")
	assert.Equal(t, e.want, e.run(t, twoHosts(t)[0], nil, hydra, "-n", "4"))
}

func testTorchrun(t *testing.T, e example) {
	torchrun := find(t, "TWTEST_TORCH", "torchrun")
	hosts, env := twoHosts(t), []string{"TMPDIR=" + t.TempDir()}
	assert.Equal(t, e.want, e.run(t, hosts[0], env, torchrun, "--no-python", "--standalone", "--nproc-per-node=4"), "on one host")

	var printed [2]string
	var agents sync.WaitGroup
	for i, rank := range []string{"0", "1"} {
		agents.Go(func() {
			printed[i] = e.run(t, hosts[i], env, torchrun, "--no-python", "--nnodes=2", "--nproc-per-node=2",
				"--node-rank="+rank, "--master-addr=node1", "--master-port=29500")
		})
	}
	agents.Wait()
	assert.Equal(t, [2]string{e.want, ""}, printed, "on two hosts")
}
