//go:build linux && !race

package clustertest

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

func TestLaunchers(t *testing.T) {
	newLab(t) // to skip before building
	program := build(t, "rank")
	for name, test := range map[string]func(*testing.T, string){
		"by hand": testByHand, "Open MPI": testOpenMPI, "Hydra": testHydra, "torchrun": testTorchrun,
		"Slurm": testSlurm, "Slurm without DNS": testSlurmWithoutDNS,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

// byHand returns the command for one host that starts two of four ranks. It fails if the second does.
func byHand(first, second, program string) []string {
	return []string{"env", "TAGWIRE_SIZE=4", "TAGWIRE_ROOT=node1:7000", "sh", "-c",
		`TAGWIRE_RANK=` + first + ` "$0" "$@" & TAGWIRE_RANK=` + second + ` "$0" "$@" && wait $!`, program}
}

func testByHand(t *testing.T, program string) {
	job := [][]string{byHand("0", "1", program), byHand("2", "3", program)}
	together(t, map[string]func(*testing.T){
		"a shared home": func(t *testing.T) { newLab(t).assertPrivate(t, job...) },
		"one host with no home": func(t *testing.T) {
			all := `for r in 0 1 2 3; do TAGWIRE_RANK=$r "$0" & done; wait`
			assert.Equal(t, onOneHost, newLab(t).with(noHome, "TAGWIRE_SIZE=4", "TAGWIRE_ROOT=node1:7000").run(t, "sh", "-c", all, program))
		},
		"a pod that is restarted": func(t *testing.T) {
			pods := func(indexes string) []string {
				return []string{"env", "TAGWIRE_SIZE=4", "TAGWIRE_ROOT=node1:7000", "TAGWIRE_SECRET=sesame", "sh", "-c",
					`for i in ` + indexes + `; do (export JOB_COMPLETION_INDEX=$i; "$0" "$@" || "$0" "$@") & done; wait`, program, "-replace", "3"}
			}
			assert.Equal(t, onTwo, newLab(t).runOnEach(t, pods("0 1"), pods("2 3")))
		},
		"no boot id": func(t *testing.T) {
			l := newLab(t)
			hide := []string{"sh", "-c", `mount -t tmpfs none /proc/sys/kernel/random && hostname same && exec "$0" "$@"`}
			assert.Equal(t, onTwo, l.runOnEach(t, append(hide, job[0]...), append(hide, job[1]...)))
		},
		"separate homes": func(t *testing.T) {
			l, other := newLab(t), t.TempDir()
			ctx, cancel := context.WithCancel(t.Context())
			ended := make(chan error)
			go func() { ended <- execute(command(ctx, l.hosts[0], l.env, job[0]...)) }()
			_, stderr, err := l.with("XDG_CONFIG_HOME="+other).try(t, 1, "", job[1]...)
			assert.Error(t, err)
			assert.Contains(t, stderr, "key file "+filepath.Join(other, "tagwire", "key"))
			assert.Contains(t, stderr, "the same TAGWIRE_SECRET")
			cancel()
			<-ended
		},
	})
}

// Open MPI and Hydra reach the second host through Slurm, which spares the test an ssh server.

func testOpenMPI(t *testing.T, program string) {
	path := find(t, "TWTEST_MPI", "mpirun")
	if version, _ := exec.CommandContext(t.Context(), path, "--version").Output(); !strings.Contains(string(version), "Open MPI") {
		testenv.Skip(t, "%s is not Open MPI's: set TWTEST_MPI to the prefix of that", path)
	}
	mpirun := []string{path, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "4"}
	together(t, map[string]func(*testing.T){
		"one host": func(t *testing.T) {
			assert.Equal(t, onOneHost, newLab(t).with(noHome).run(t, append(mpirun, program)...))
		},
		"isolated ranks": func(t *testing.T) { newLab(t).assertIsolatedRanksFail(t, program, mpirun...) },
		"two hosts": func(t *testing.T) {
			l, job := startSlurm(t, "node"), inAllocation(append(mpirun, program)...)
			l.assertPrivate(t, job)
			assert.Equal(t, onTwo, l.with(noHome, "TAGWIRE_SECRET=sesame").run(t, job...), "rank 0 is on mpirun's host")
			stdout, stderr, err := l.try(t, 1, "", job...)
			assert.NoError(t, err, stderr)
			assert.Equal(t, onTwo, stdout, "from the other host")
		},
	})
}

func inAllocation(args ...string) []string {
	return append([]string{"salloc", "--quiet", "--nodes=2", "--ntasks-per-node=2"}, args...)
}

func testHydra(t *testing.T, program string) {
	hydra := find(t, "TWTEST_MPICH", "mpiexec.hydra")
	tests := map[string]func(*testing.T){
		"isolated ranks":     func(t *testing.T) { newLab(t).assertIsolatedRanksFail(t, program, hydra, "-n", "2") },
		"one rank on a port": func(t *testing.T) { assert.Equal(t, alone, newLab(t).run(t, hydra, "-pmi-port", "-n", "1", program)) },
		"two hosts": func(t *testing.T) {
			l := startSlurm(t, "node")
			l.assertPrivate(t, inAllocation(hydra, "-n", "4", program))
			assert.Equal(t, onTwo, l.run(t, inAllocation(hydra, "-pmi-port", "-n", "4", program)...))
			assert.Equal(t, onTwo, l.with("SLURM_MPI_TYPE=pmi2").run(t, inAllocation(hydra, "-pmi-port", "-n", "4", program)...), "inside Slurm's PMI")
			assert.Equal(t, onOneHost, l.run(t, "salloc", "--quiet", "--nodes=1", "--ntasks=4", hydra, "-pmi-port", "-n", "4", program))
		},
	}
	for name, mpiexec := range map[string][]string{
		"a descriptor": {hydra, "-n", "4"},
		"a port":       {hydra, "-pmi-port", "-n", "4"},
		"TAGWIRE_ROOT": {hydra, "-genv", "TAGWIRE_ROOT", "localhost:7000", "-n", "4"},
	} {
		tests[name] = func(t *testing.T) {
			l := newLab(t).with(noHome)
			assert.Equal(t, onOneHost, l.run(t, append(mpiexec, program)...))

			stdout, _, _ := l.try(t, 0, "", append(mpiexec, program, "-quit")...)
			assert.Contains(t, stdout, "rank 1 quits", "and the job ends")

			stdout, stderr, _ := l.try(t, 0, "", append(mpiexec, "-disable-auto-cleanup", program, "-quit", "-shrink")...)
			assert.Contains(t, stdout, "ranks: 3, hosts: 1\n", stderr)
		}
	}
	together(t, tests)
}

func testTorchrun(t *testing.T, program string) {
	// OpenMP keeps a file in /dev/shm that is named for its process id. That is 1 for every
	// command here, so agents that shared the folder could read each other's file and crash.
	torchrun := []string{"sh", "-c", `mount -t tmpfs tmpfs /dev/shm && exec "$0" --no-python "$@"`, find(t, "TWTEST_TORCH", "torchrun")}
	l := newLab(t)
	assert.Equal(t, onOneHost, l.with(noHome).run(t, slices.Concat(torchrun, []string{"--standalone", "--nproc-per-node=4", program})...))
	agent := func(rank, master string) []string {
		return slices.Concat(torchrun, []string{"--nnodes=2", "--nproc-per-node=2", "--node-rank=" + rank, "--master-addr=" + master, program})
	}
	l.assertPrivate(t, agent("0", "localhost"), agent("1", "node1"))

	// A script that sets torchrun's variables, and so has no store.
	ranks := func(first, second, master string) []string {
		return []string{"env", "WORLD_SIZE=4", "MASTER_PORT=29501", "MASTER_ADDR=" + master, "sh", "-c", "RANK=" + first + " $0 & RANK=" + second + " $0 && wait $!", program}
	}
	assert.Equal(t, onTwo, l.runOnEach(t, ranks("0", "1", "localhost"), ranks("2", "3", "node1")))
}
