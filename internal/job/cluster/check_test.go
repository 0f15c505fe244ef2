package cluster

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func check(t *testing.T, vars string) error {
	t.Helper()
	getenv, s, err := environ(vars)
	require.NoError(t, err)
	return Check(getenv, s)
}

func TestCheckNamesWhatIsMalformedOnce(t *testing.T) {
	for vars, want := range map[string]string{
		"TAGWIRE_ID=x":                       "TAGWIRE_ID: ",
		"TAGWIRE_ROOT=node1":                 `TAGWIRE_ROOT="node1": want`,
		"TAGWIRE_ROOT=a:1 TAGWIRE_ID=x":      "TAGWIRE_ID and TAGWIRE_ROOT both",
		"TAGWIRE_SIZE=2000000000":            `TAGWIRE_SIZE="2000000000": want`,
		"WORLD_SIZE=four":                    `WORLD_SIZE="four": want`,
		"PMI_FD=-1":                          `PMI_FD="-1": want`,
		handVars + "TAGWIRE_RANK=4":          "TAGWIRE_RANK=4 contradicts",
		handVars + "TAGWIRE_ROOT=node1":      `TAGWIRE_ROOT="node1": want`,
		torchVars + "MASTER_PORT=70000":      `MASTER_PORT="70000": want`,
		torchVars + "TAGWIRE_SIZE=2":         "TAGWIRE_SIZE is 2",
		ompiVars + "RANK=0 WORLD_SIZE=1":     "WORLD_SIZE=1 contradicts",
		srunVars + "SLURM_STEP_NODELIST=n[1": `SLURM_STEP_NODELIST="n[1": want`,
		podVars + "JOB_COMPLETION_INDEX=one": `JOB_COMPLETION_INDEX="one": want`,
	} {
		if err := check(t, vars); assert.Error(t, err, vars) {
			assert.Equal(t, 1, strings.Count(err.Error(), want), "%s: %v", vars, err)
		}
	}
}

func TestCheckPassesOverWhatIsMissingOrUnread(t *testing.T) {
	for _, vars := range []string{
		"", handVars, torchVars, ompiVars, pmiVars, srunVars, podVars,
		"TAGWIRE_ROOT=node1:7000", "TAGWIRE_RANK=0", "WORLD_SIZE=4", "JOB_COMPLETION_INDEX=0",
		"SLURM_PROCID=0 SLURM_JOB_ID=77", handVars + "RANK=captain", "PMI_ID=0 PMI_PORT=node1:7000",
	} {
		assert.NoError(t, check(t, vars), vars)
	}
}
