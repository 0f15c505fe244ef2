package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/cudatest"
	"github.com/tagwire/tagwire/internal/test/workertest"
)

// A verdict has the JSON names of a check's result.
type verdict struct{ Name, Status, Detail, Fix string }

func parseVerdicts(t *testing.T, status int, stdout string) map[string]verdict {
	t.Helper()
	var report struct {
		Checks []verdict
		Error  string
	}
	require.NoError(t, json.Unmarshal([]byte(stdout), &report), stdout)
	assert.Equal(t, status != 0, report.Error != "", report.Error)
	verdicts := map[string]verdict{}
	for _, v := range report.Checks {
		verdicts[v.Name] = v
	}
	assert.Len(t, verdicts, 10)
	return verdicts
}

// check runs the self-test with the given NAME=value pairs in its environment.
func check(t *testing.T, env ...string) (status int, verdicts map[string]verdict) {
	t.Helper()
	for _, pair := range append(env, "GORACE=atexit_sleep_ms=0") {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	status, stdout, _ := tagwire("info", "--check", "--json")
	return status, parseVerdicts(t, status, stdout)
}

func (v verdict) is(t *testing.T, status, detail, fix string) {
	t.Helper()
	assert.Equal(t, status, v.Status, "%+v", v)
	assert.Contains(t, v.Detail, detail)
	assert.Contains(t, v.Fix, fix)
}

func TestCheckTriesEachLane(t *testing.T) {
	workertest.Each(t, workertest.ProcessLanes, func(t *testing.T, lane string) {
		// Nothing listens at the advertised address, so the check must leave it aside.
		status, got := check(t, "TAGWIRE_LANES=self,"+lane, "TAGWIRE_ADVERTISE=127.0.0.2", "TAGWIRE_ALGORITHM=ring", "TAGWIRE_ROOT=localhost:7000")
		assert.Zero(t, status)
		got["settings"].is(t, "ok", "TAGWIRE_LANES", "")
		got["self"].is(t, "ok", "within a process", "")
		got[lane].is(t, "ok", "8 B to 4 MiB went each way between two processes", "")
		got["cuda"].is(t, "skipped", "TAGWIRE_LANES leaves it out", "")
	})
}

func TestCheckAsText(t *testing.T) {
	t.Setenv("TAGWIRE_LANES", "self,rdma")
	t.Setenv("TAGWIRE_ENCRYPT", "on")
	t.Setenv("TAGWIRE_SECRET", "hunter2")
	status, stdout, stderr := tagwire("info", "--check")
	assert.Equal(t, 1, status)
	assert.Regexp(t, `\nok +self .*\n(?s:.*)failed +rdma +TAGWIRE_ENCRYPT is on(?s:.*) Fix: .*TAGWIRE_LANES=self\n`, stdout)
	assert.NotContains(t, stdout, "hunter2")
	assert.Contains(t, stderr, "tagwire: the check has failed for rdma")
}

func TestCheckNamesABadSetting(t *testing.T) {
	for setting, want := range map[string]string{
		"TAGWIRE_SPIN=soon":             `TAGWIRE_SPIN="soon": want a duration`,
		"TAGWIRE_LANE=tcp":              "did you mean TAGWIRE_LANES?",
		"TAGWIRE_LANES=tpc":             "did you mean tcp?",
		"TAGWIRE_LANES=cuda":            "needs another lane beside it",
		"TAGWIRE_ALGORITHM=rnig":        "TAGWIRE_ALGORITHM: ",
		"TAGWIRE_ROOT=node1":            "want rank 0's host and port",
		"TAGWIRE_ID=nonsense":           "TAGWIRE_ID: ",
		"TAGWIRE_RDMA_DEVICES=mlx5_0:x": "want names of RDMA devices",
		"WORLD_SIZE=four":               `WORLD_SIZE="four": want a number`,
		"TAGWIRE_INTERFACES=nosuch0":    "selects none of this host's addresses",
	} {
		t.Run(setting, func(t *testing.T) {
			status, got := check(t, setting)
			assert.Equal(t, 2, status)
			got["settings"].is(t, "failed", want, "unset it")
			got["tcp"].is(t, "skipped", "until the settings are right", "")
		})
	}
}

func TestCheckOnGPUs(t *testing.T) {
	const lanes = "TAGWIRE_LANES=cuda,self"
	t.Run("linked", func(t *testing.T) {
		cudatest.Run(t, cudatest.Bridged, func(m *cudatest.Machine) {
			status, got := check(t, lanes)
			assert.Zero(t, status)
			got["cuda"].is(t, "ok", `by route "peer"`, "")
			assert.GreaterOrEqual(t, min(m.Traffic().NVLink[0][1], m.Traffic().NVLink[1][0]), 4<<20)

			m.Fill(1)
			status, got = check(t, lanes)
			assert.Equal(t, 1, status)
			got["cuda"].is(t, "failed", "out of memory", "CUDA_VISIBLE_DEVICES")
		})
	})
	t.Run("no handle opens", func(t *testing.T) {
		cudatest.Run(t, cudatest.Bridged, func(m *cudatest.Machine) {
			m.FailAlways("cuIpcOpenMemHandle", cudatest.MapFailed)
			status, got := check(t, lanes)
			assert.Zero(t, status)
			got["cuda"].is(t, "warning", "by way of the host", "nvidia-smi topo")
		})
	})
}

func TestCommandUsesRDMAOnlyWhereItIsNamed(t *testing.T) {
	_, got := check(t)
	got["rdma"].is(t, "skipped", "name it in TAGWIRE_LANES or set TAGWIRE_ENCRYPT=off", "")
}
