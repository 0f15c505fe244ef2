package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/sys/rdmadev"
)

// publicCopy returns a copy of this binary that any user can run.
func publicCopy(t *testing.T) string {
	binary, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	dir := t.TempDir()
	path := filepath.Join(dir, "tagwire")
	require.NoError(t, os.WriteFile(path, binary, 0o700))
	for _, name := range []string{path, dir, filepath.Dir(dir)} {
		require.NoError(t, os.Chmod(name, 0o755))
	}
	return path
}

func TestCheckAsAnOrdinaryUser(t *testing.T) {
	binary := publicCopy(t)
	// run runs the self-test after some commands of a shell.
	run := func(t *testing.T, setUp string) (int, map[string]verdict) {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", setUp+`; exec "$0" info --check --json`, binary)
		cmd.Dir, cmd.Env = "/", append(os.Environ(), "GORACE=atexit_sleep_ms=0", "CUDA_VISIBLE_DEVICES=", "TAGWIRE_LANES=")
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		stdout, err := cmd.Output()
		require.NotNil(t, cmd.ProcessState, "%v", err)
		return cmd.ProcessState.ExitCode(), parseVerdicts(t, cmd.ProcessState.ExitCode(), string(stdout))
	}

	t.Run("absent hardware and low limits are no failure", func(t *testing.T) {
		setUp := "ulimit -n 256"
		if _, err := rdmadev.Ports(); err == nil { // no test sends on an adapter unasked
			setUp += "; export TAGWIRE_ENCRYPT=on"
		}
		status, got := run(t, setUp)
		assert.Zero(t, status)
		for name, want := range map[string]string{"shm": "ok", "tcp": "ok", "quic": "ok", "cuda": "skipped", "rdma": "skipped", "locked-memory": "skipped"} {
			got[name].is(t, want, "", "")
		}
		got["descriptors"].is(t, "warning", "only 256 open", "ulimit -n")
		if min(sysctl(t, "net/core/rmem_max"), sysctl(t, "net/core/wmem_max")) < 7<<20 {
			got["udp-buffers"].is(t, "warning", "quic asks for 7 MiB", "net.core.rmem_max=7340032")
		} else {
			got["udp-buffers"].is(t, "ok", "7 MiB", "")
		}
	})
	t.Run("descriptors", func(t *testing.T) {
		status, got := run(t, "ulimit -n 12; export TAGWIRE_LANES=tcp")
		assert.Equal(t, 1, status)
		got["tcp"].is(t, "failed", "too many open files", "ulimit -n")
	})
	t.Run("locked memory", func(t *testing.T) {
		status, got := run(t, "ulimit -l 64; export TAGWIRE_LANES=rdma")
		assert.Equal(t, 1, status)
		got["rdma"].is(t, "failed", "", "")
		got["locked-memory"].is(t, "failed", "64 KiB is too low", "ulimit -l unlimited")
	})
	t.Run("library", func(t *testing.T) {
		// An empty file hides the real library, on a machine that has one.
		dir := filepath.Dir(binary)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "libcuda.so.1"), nil, 0o644))
		status, got := run(t, "export TAGWIRE_LANES=cuda,self LD_LIBRARY_PATH='"+dir+"'")
		assert.Equal(t, 1, status)
		got["cuda"].is(t, "failed", "cannot load the CUDA driver", "Install NVIDIA's driver")
	})
}

// sysctl returns a kernel parameter, or 0 where a container hides it.
func sysctl(t *testing.T, name string) int {
	text, err := os.ReadFile("/proc/sys/" + name)
	if err != nil {
		return 0
	}
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	return n
}
