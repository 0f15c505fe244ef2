package fuzz_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/cluster"
	"github.com/tagwire/tagwire/internal/settings"
)

// launcherParsers read what launchers say.
var launcherParsers = []parser{
	{parseEnvironment, []string{
		"RANK=1 WORLD_SIZE=2 MASTER_ADDR=a MASTER_PORT=1 TORCHELASTIC_USE_AGENT_STORE=True",
		"OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 root=[::1]:7000",
		"PMI_RANK=0 PMI_SIZE=2 PMI_FD=5",
		"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 SLURM_JOB_ID=1 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=a,b",
	}},
	{parseHostList, []string{"n1", "rack[1-2]-n[08-11,20],login"}},
	{parsePMIReply, []string{"cmd=get_result rc=0 msg=success value=00\n"}},
	{parseStoreValue, []string{"\x02\x00\x00\x00\x00\x00\x00\x00id"}},
	{parseGathered, []string{"\x01\x0a\x00" + "\x00\x00\x00\x00\x01\x00\x00\x00\x00\x00"}},
}

func parseEnvironment(t *testing.T, input []byte) error {
	vars := map[string]string{}
	for pair := range strings.FieldsSeq(string(input)) {
		name, value, _ := strings.Cut(pair, "=")
		vars[name] = value
	}
	job, err := cluster.Detect(func(name string) string { return vars[name] }, settings.Values{Rank: -1, Size: -1, LocalRank: -1, Root: vars["root"]})
	if job != nil {
		require.NoError(t, err)
		require.True(t, 0 <= job.Rank && job.Rank < job.Size, "rank %d of %d", job.Rank, job.Size)
	}
	return err
}

func parseHostList(t *testing.T, input []byte) error {
	hosts, err := cluster.Hosts(string(input), 8)
	if err != nil {
		return err
	}
	require.NotEmpty(t, hosts)
	again, err := cluster.Hosts(strings.Join(hosts, ","), 9)
	require.NoError(t, err)
	require.Equal(t, hosts, again)
	return nil
}

func parsePMIReply(t *testing.T, input []byte) error {
	fields, err := cluster.ParsePMIReply(string(input), "get_result")
	if err == nil {
		require.Contains(t, string(input), "cmd=get_result")
		require.Contains(t, string(input), fields["value"])
	}
	return err
}

func parseStoreValue(t *testing.T, input []byte) error {
	value, err := cluster.ReadStoreValue(bytes.NewReader(input))
	if err == nil {
		require.Equal(t, string(input[8:8+int(input[0])+int(input[1])<<8]), value)
	}
	return err
}

func parseGathered(t *testing.T, input []byte) error {
	payloads, err := bootstrap.Gather(bootstrap.Entry{Size: 1}, func(dst, _ []byte) error {
		copy(dst, input)
		return nil
	})
	if err == nil {
		require.Len(t, payloads, 1)
	}
	return err
}
