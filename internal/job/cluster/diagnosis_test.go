package cluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

func TestInheritedVariablesEndTheWait(t *testing.T) {
	// Tests that run in parallel would overwrite the variable.
	finished := setups["srun"](t)
	assertMet(t, meet(t.Context(), t, finished, "a", 0, 1, 2), "a")
	last := os.Getenv(joinedVariable)
	t.Parallel()

	cases := map[string]string{
		torchJob(freePort(t), agent+"TAGWIRE_SECRET=s")(1): "torchrun's store is not at MASTER_ADDR and MASTER_PORT",
	}
	for rank := range 3 {
		job, err := detect(finished(rank))
		require.NoError(t, err)
		joinedRanks.Delete(job.rankID)
		if last == joinedValue(job.rankID) {
			cases[fmt.Sprintf("%s %s=%s:1", finished(rank), joinedVariable, job.rankID)] = "inherited SLURM_PROCID and SLURM_STEP_NUM_TASKS from process 1"
		}
	}
	require.Len(t, cases, 2, "a rank has left its mark")
	if runtime.GOOS == "linux" {
		cases[runPods(t)(1)] = "in a pod whose rank is running already"
		cases[torchJob(freePort(t), agent+"LOCAL_WORLD_SIZE=3")(0)] = "as MASTER_PORT says"
		cases[fmt.Sprintf("%s OMPI_COMM_WORLD_LOCAL_SIZE=4 PMIX_SERVER_URI2=%s;tcp4://127.0.0.1:%d", ompiVars, rand.Text(), freePort(t))] = "as PMIX_SERVER_URI2 says"
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	for vars, want := range cases {
		wg.Go(func() {
			err := meet(t.Context(), t, func(int) string { return vars }, "", 0)[0].err
			assert.ErrorContains(t, err, want)
			assert.ErrorContains(t, err, aloneAdvice)
		})
	}
}

// runPods starts an Indexed Job whose ranks stay in it until the test ends.
func runPods(t *testing.T) script {
	pods := numbered("JOB_COMPLETION_INDEX=# TAGWIRE_SIZE=2 TAGWIRE_ROOT=%s", filepath.Join(t.TempDir(), "root"))
	var wg sync.WaitGroup
	defer wg.Wait()
	for rank := range 2 {
		job, err := detect(pods(rank))
		require.NoError(t, err)
		t.Cleanup(job.Leave)
		wg.Go(func() {
			_, err := job.Meet(t.Context(), bootstrap.Entry{Rank: rank, Size: 2}, nil)
			assert.NoError(t, err)
			joinedRanks.Delete(job.rankID) // as in another process
		})
	}
	return pods
}

func TestALiveLauncherIsNoReasonToGiveUp(t *testing.T) {
	job, err := detect(setups["torchrun on one host"](t)(1))
	require.NoError(t, err)
	require.NotNil(t, job.checkReachable)
	assert.NoError(t, job.diagnose())

	job, err = detect(torchJob(freePort(t), agent+"LOCAL_WORLD_SIZE=3 TAGWIRE_ROOT=./root")(1))
	require.NoError(t, err)
	assert.NoError(t, job.diagnose(), "nor is a distant one, where the user has said how to meet")
}
