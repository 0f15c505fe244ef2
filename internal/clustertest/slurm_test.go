//go:build linux && !race

package clustertest

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/netlab"
	"github.com/tagwire/tagwire/internal/testenv"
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
ReturnToService=2
NodeName=node[1-2] CPUs=16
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

// startSlurm makes a cluster of two hosts. It returns the first, and the environment
// in which Slurm's commands find the cluster.
func startSlurm(t *testing.T) (*netlab.Host, []string) {
	controller, node, sinfo := find(t, "TWTEST_SLURM", "slurmctld"), find(t, "TWTEST_SLURM", "slurmd"), find(t, "TWTEST_SLURM", "sinfo")
	hosts, dir := twoHosts(t), t.TempDir()
	config := filepath.Join(dir, "slurm.conf")
	require.NoError(t, os.WriteFile(config, []byte(strings.ReplaceAll(slurmConfig, "$DIR", dir)), 0o600))
	env := []string{"SLURM_CONF=" + config}

	startDaemon(t, hosts[0], env, controller, "-D", "-i")
	for _, h := range hosts {
		startDaemon(t, h, env, node, "-D")
	}
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()
	for ; ; time.Sleep(50 * time.Millisecond) {
		out, _ := command(ctx, hosts[0], env, sinfo, "--noheader", "--format=%D %T").Output()
		if string(out) == "2 idle\n" {
			return hosts[0], env
		}
		require.NoError(t, ctx.Err(), "the nodes have not come up")
	}
}

func testSlurm(t *testing.T, e example) {
	srun := find(t, "TWTEST_SLURM", "srun")
	host, env := startSlurm(t)
	for _, mpi := range []string{"--mpi=none", "--mpi=pmi2"} {
		for _, nodes := range []string{"--nodes=1", "--nodes=2"} {
			assert.Equal(t, e.want, e.run(t, host, env, srun, mpi, nodes, "--ntasks=4"), "srun %s %s", mpi, nodes)
		}
	}
}
