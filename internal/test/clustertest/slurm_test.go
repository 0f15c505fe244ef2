//go:build linux && !race

package clustertest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/netlab"
	"github.com/tagwire/tagwire/internal/test/testenv"
)

// Nothing but the test can reach this cluster, so it does without authentication.
const slurmConfig = `ClusterName=test
SlurmctldHost=node1
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=$DIR
SlurmctldPidFile=$DIR/slurmctld.pid
SlurmdPidFile=$DIR/%n.pid
SlurmdSpoolDir=$DIR/%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
ReturnToService=2
NodeName=$NODE[1-2] NodeHostname=node[1-2] NodeAddr=10.0.0.[1-2] CPUs=64
PartitionName=all Nodes=ALL Default=YES
`

// startDaemon runs a program on a host until the test ends.
func startDaemon(t *testing.T, host *netlab.Host, env []string, args ...string) {
	var log strings.Builder
	cmd := command(t.Context(), host, env, args...)
	cmd.Stdout, cmd.Stderr = &log, &log
	ended := make(chan error)
	go func() { ended <- execute(cmd) }()
	t.Cleanup(func() {
		err := <-ended // the context has killed it
		if t.Failed() {
			t.Logf("%v: %v:\n%s", args, err, &log)
		}
	})
}

// startSlurm makes a cluster of two hosts, whose names in Slurm begin with node.
func startSlurm(t *testing.T, node string) *lab {
	controller, daemon, sinfo := find(t, "TWTEST_SLURM", "slurmctld"), find(t, "TWTEST_SLURM", "slurmd"), find(t, "TWTEST_SLURM", "sinfo")
	dir := t.TempDir()
	config := filepath.Join(dir, "slurm.conf")
	require.NoError(t, os.WriteFile(config, []byte(strings.NewReplacer("$DIR", dir, "$NODE", node).Replace(slurmConfig)), 0o600))
	l := newLab(t).with("SLURM_CONF="+config, "PATH="+filepath.Dir(sinfo)+":"+os.Getenv("PATH"))
	hosts, env := l.hosts, l.env

	startDaemon(t, hosts[0], env, controller, "-D", "-i")
	for _, h := range hosts {
		startDaemon(t, h, env, daemon, "-D")
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	for ; ; time.Sleep(50 * time.Millisecond) {
		out, _ := command(ctx, hosts[0], env, sinfo, "--noheader", "--format=%D %T").Output()
		if string(out) == "2 idle\n" {
			return l
		}
		require.NoError(t, ctx.Err(), "the nodes have not come up")
	}
}

func testSlurm(t *testing.T, program string) {
	l := startSlurm(t, "node")
	tests := map[string]func(*testing.T){
		"rank 0 on the second node, and no home": func(t *testing.T) {
			assert.Equal(t, onTwo, l.with(noHome, "TAGWIRE_SECRET=sesame").run(t, arbitrary(t, "node", program)...))
		},
		"Cray's variables": func(t *testing.T) {
			assert.Equal(t, onTwo, l.run(t, "srun", "--nodes=2", "--ntasks=4", "sh", "-c", `PMI_RANK=$SLURM_PROCID PMI_SIZE=4 exec "$0"`, program))
		},
		"a replacement": func(t *testing.T) {
			twice := []string{"--ntasks=4", "sh", "-c", `"$0" "$@" || "$0" "$@"`, program, "-replace"}
			assert.Equal(t, onTwo, l.run(t, slices.Concat([]string{"srun", "--mpi=none", "--nodes=2"}, twice, []string{"0"})...))
			assert.Equal(t, onOneHost, l.run(t, slices.Concat([]string{"srun", "--mpi=none", "--nodes=1"}, twice, []string{"2"})...))
		},
		"a rank's child": func(t *testing.T) {
			assert.Regexp(t, "^"+onOneHost+".*inherited SLURM_PROCID and SLURM_STEP_NUM_TASKS", l.run(t, "srun", "--ntasks=4", program, "-child"))
		},
		"srun in the shell of srun --pty": func(t *testing.T) {
			assert.Contains(t, l.typeInStep(t, "--mpi=none", "srun --overlap -n4 "+program), strings.TrimSpace(onOneHost))
		},
	}
	for _, mpi := range []string{"--mpi=none", "--mpi=pmi2"} {
		tests[mpi+" on one node"] = func(t *testing.T) {
			assert.Equal(t, onOneHost, l.with(noHome).run(t, "srun", mpi, "--nodes=1", "--ntasks=4", program))
		}
		tests[mpi+" on two nodes"] = func(t *testing.T) {
			l.assertPrivate(t, []string{"srun", mpi, "--nodes=2", "--ntasks=4", program})
		}
		tests[mpi+" on two nodes with no secret"] = func(t *testing.T) {
			_, stderr, _ := l.with(noHome).try(t, 0, "", "srun", mpi, "--nodes=2", "--ntasks=4", program)
			assert.Equal(t, 4, strings.Count(stderr, "give every rank the same TAGWIRE_SECRET"), stderr)
		}
		tests[mpi+" with isolated ranks"] = func(t *testing.T) {
			l.assertIsolatedRanksFail(t, program, "srun", mpi, "--nodes=1", "--ntasks=2")
		}
		tests[mpi+" and the shell of srun --pty"] = func(t *testing.T) {
			assert.Contains(t, l.typeInStep(t, mpi, program), "inherited SLURM_PROCID and SLURM_STEP_NUM_TASKS from the shell")
		}
		tests[mpi+" and a batch script from a step"] = func(t *testing.T) {
			output := filepath.Join(t.TempDir(), "output")
			l.run(t, "srun", mpi, "--nodes=2", "--ntasks=2", "sh", "-c", `[ $SLURM_PROCID = 0 ] || sbatch --wait --output="$1" --wrap="$0"`, program, output)
			printed, err := os.ReadFile(output)
			require.NoError(t, err)
			assert.Equal(t, alone, string(printed))
		}
	}
	together(t, tests)
}

func testSlurmWithoutDNS(t *testing.T, program string) {
	l := startSlurm(t, "unknown")
	assert.Equal(t, onTwo, l.run(t, arbitrary(t, "unknown", program)...), "through the shared home")
	assert.Equal(t, onTwo, l.with(noHome, "TAGWIRE_SECRET=sesame").run(t, "srun", "--nodes=2", "--ntasks=4", program), "at srun's address")
}

// arbitrary returns a command that puts rank 0 on the second node.
func arbitrary(t *testing.T, node, program string) []string {
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte(strings.Repeat(node+"2\n"+node+"1\n", 2)), 0o600))
	return []string{"env", "SLURM_HOSTFILE=" + path, "srun", "--distribution=arbitrary", "--ntasks=4", program}
}

// typeInStep types a line in an interactive shell that is a step of four tasks, and returns what the terminal shows.
func (l *lab) typeInStep(t *testing.T, mpi, line string) string {
	script, err := exec.LookPath("script")
	if err != nil {
		testenv.Skip(t, "needs script, of util-linux: %v", err)
	}
	shown, _, _ := l.with("HISTFILE=").try(t, 0, line+"; exit\n", script, "-qc", "srun "+mpi+" --nodes=1 --ntasks=4 --pty bash --norc", os.DevNull)
	return shown
}
