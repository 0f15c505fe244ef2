package cluster

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// Each launcher gives a different rank of four, on several hosts.
const (
	handVars  = " TAGWIRE_RANK=0 TAGWIRE_SIZE=4 TAGWIRE_ROOT=node1:7000 "
	torchVars = " RANK=1 WORLD_SIZE=4 LOCAL_RANK=1 LOCAL_WORLD_SIZE=2 MASTER_ADDR=node1 MASTER_PORT=29500 "
	ompiVars  = " OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_SIZE=2 PMIX_NAMESPACE=n@1 "
	pmiVars   = " PMI_RANK=3 PMI_SIZE=4 PMI_FD=6 "
	srunVars  = " SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=4 SLURM_JOB_ID=77 SLURM_STEP_ID=0 SLURM_STEP_NODELIST=n[08-09] "
	podVars   = " JOB_COMPLETION_INDEX=2 TAGWIRE_SIZE=4 TAGWIRE_ROOT=job-0.job:7000 "
	// Slurm gives these to a batch script that a task of a step has submitted.
	batchVars = " SLURM_PROCID=0 SLURM_NODEID=0 SLURM_GTIDS=0 SLURM_STEP_TASKS_PER_NODE=2(x2) "
)

func TestLaunchersAreRecognised(t *testing.T) {
	for _, tc := range []struct {
		vars      string
		by        launcher
		rank      int
		discovery discovery
	}{
		{handVars + torchVars + ompiVars + pmiVars + srunVars, manual, 0, address("node1", 7000)},
		{handVars + "TAGWIRE_ROOT=tcp://[fd00::1]:80", manual, 0, address("fd00::1", 80)},
		{handVars + "TAGWIRE_ROOT=tcp://node1:80/", manual, 0, address("node1", 80)},
		{handVars + "TAGWIRE_ROOT=./a:1", manual, 0, sharedFile("./a:1")},
		{handVars + "TAGWIRE_ROOT=file:///a", manual, 0, sharedFile("/a")},
		{torchVars + ompiVars + pmiVars + srunVars, torchrun, 1, address("node1", 29500)},
		{ompiVars + pmiVars + srunVars + "TAGWIRE_ROOT=/shared/a", openMPI, 2, sharedFile("/shared/a")},
		{pmiVars + srunVars, pmiLauncher, 3, pmiDiscovery{}},
		{ompiVars + "PMIX_NAMESPACE=prterun-node-1.a-64@1", openMPI, 2, knownPort{portOf(`PMIX_NAMESPACE="prterun-node-1.a-64@1" `), []string{"node-1.a"}, true}},
		// Cray's Slurm.
		{srunVars + "PMI_RANK=1 PMI_SIZE=4 PMI_LOCAL_RANK=1", slurm, 1, knownPort{26367, []string{"n08"}, true}},
		{srunVars + "SLURM_PROCID=0 SLURM_NODEID=1 SLURM_DISTRIBUTION=arbitrary SLURM_LAUNCH_NODE_IPADDR=10.0.0.9", slurm, 0,
			knownPort{26367, []string{"n08", "n09", "10.0.0.9"}, true}},
		// All versions must come to the same port. A job's script often exports WORLD_SIZE.
		{srunVars + "JOB_COMPLETION_INDEX=0 WORLD_SIZE=4", slurm, 1, knownPort{26367, []string{"n08"}, true}},
		{podVars + "SLURM_PROCID=0", kubernetes, 2, address("job-0.job", 7000)},
	} {
		job, err := detect(tc.vars)
		require.NoError(t, err, tc.vars)
		assert.Equal(t, []any{tc.by.name, tc.rank, 4, tc.discovery}, []any{job.Launcher, job.Rank, job.Size, job.discovery}, tc.vars)
	}
}

func TestOneRankInsideALargerJob(t *testing.T) {
	for _, vars := range []string{
		"RANK=0 WORLD_SIZE=1 TAGWIRE_RANK=0 TAGWIRE_SIZE=1",
		"RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none",
		"PMI_RANK=0 PMI_SIZE=1 MPI_LOCALNRANKS=1",
	} {
		job, err := detect(srunVars + vars)
		require.NoError(t, err, vars)
		assert.Equal(t, 1, job.Size, vars)
	}
}

func TestOneHost(t *testing.T) {
	id := func(addr string) string {
		where := tcpnet.Location{Port: 1, Addrs: []netip.Addr{netip.MustParseAddr(addr)}}
		return "TAGWIRE_ROOT= TAGWIRE_ID=" + bootstrap.FormatID(bootstrap.RootInfo{Where: where}.Pack())
	}
	for vars, want := range map[string]bool{
		handVars:                                 false,
		handVars + "TAGWIRE_SIZE=1":              true,
		handVars + "TAGWIRE_ROOT=localhost:7000": true,
		handVars + "TAGWIRE_ROOT=[::1]:7000":     true,
		handVars + "TAGWIRE_ROOT=./root":         false,
		handVars + id("127.0.0.1"):               true,
		handVars + id("10.0.0.1"):                false,

		torchVars + "MASTER_ADDR=localhost":                          false,
		torchVars + "LOCAL_WORLD_SIZE=4":                             true,
		ompiVars + "OMPI_COMM_WORLD_LOCAL_SIZE=4":                    true,
		pmiVars + "MPI_LOCALNRANKS=2":                                false,
		pmiVars + "MPI_LOCALNRANKS=4":                                true,
		pmiVars + "MPI_LOCALNRANKS=4 TAGWIRE_ROOT=./root":            false, // as for ranks in containers
		pmiVars + srunVars:                                           false,
		pmiVars + srunVars + "SLURM_PROCID=3 SLURM_STEP_NODELIST=n1": true,
		srunVars:                            false,
		srunVars + "SLURM_STEP_NODELIST=n1": true,
		srunVars + "SLURM_STEP_NODELIST=n1 TAGWIRE_ROOT=a:1": false,
	} {
		job, err := detect(vars)
		require.NoError(t, err, vars)
		assert.Equal(t, want, job.OneHost, vars)
	}
}

func TestNoLauncher(t *testing.T) {
	for _, vars := range []string{
		"",
		"RANK= MASTER_ADDR=node1 TAGWIRE_SECRET=s",
		"SLURM_PROCID=0 SLURM_JOB_ID=77 SLURM_NTASKS=4",      // a batch script
		srunVars + "SLURM_PROCID=0 SLURM_STEP_ID=4294967290", // salloc's shell
		srunVars + batchVars,
		srunVars + batchVars + pmiVars + "PMI_JOBID=76.0",
	} {
		job, err := detect(vars)
		assert.NoError(t, err, vars)
		assert.Nil(t, job, vars)
	}
}

func TestBadEnvironmentsNameTheirVariables(t *testing.T) {
	for vars, want := range map[string]string{
		"TAGWIRE_RANK=0":                      "has TAGWIRE_RANK but not TAGWIRE_SIZE",
		"TAGWIRE_SIZE=2 TAGWIRE_ROOT=a:1":     "has TAGWIRE_SIZE and TAGWIRE_ROOT but not TAGWIRE_RANK",
		handVars + "TAGWIRE_ROOT=":            "neither TAGWIRE_ID nor TAGWIRE_ROOT",
		handVars + "TAGWIRE_ID=x":             "TAGWIRE_ID and TAGWIRE_ROOT both",
		handVars + "TAGWIRE_RANK=4":           "TAGWIRE_RANK=4 contradicts TAGWIRE_SIZE=4",
		handVars + "TAGWIRE_LOCAL_RANK=9":     "TAGWIRE_LOCAL_RANK=9 contradicts TAGWIRE_SIZE=4",
		handVars + "TAGWIRE_ROOT=node1":       `TAGWIRE_ROOT="node1": want`,
		handVars + "TAGWIRE_ROOT=node1:0":     `TAGWIRE_ROOT="node1:0": want`,
		handVars + "TAGWIRE_ROOT=http://a:1":  `TAGWIRE_ROOT="http://a:1": want`,
		handVars + "TAGWIRE_ROOT=tcp://a:1/b": `TAGWIRE_ROOT="tcp://a:1/b": want`,
		ompiVars + "RANK=0 WORLD_SIZE=1":      "WORLD_SIZE=1 contradicts OMPI_COMM_WORLD_SIZE=4",
		srunVars + "PMI_RANK=0 PMI_SIZE=1":    "PMI_SIZE=1 contradicts SLURM_STEP_NUM_TASKS=4",
		"RANK=0":                              "has RANK but not WORLD_SIZE, MASTER_ADDR and MASTER_PORT",
		"WORLD_SIZE=2":                        "has WORLD_SIZE but not RANK",
		torchVars + "RANK=one":                `RANK="one": want a number`,
		torchVars + "MASTER_PORT=70000":       `MASTER_PORT="70000": want a number from 1 to 65535`,
		torchVars + "LOCAL_WORLD_SIZE=5":      `LOCAL_WORLD_SIZE="5": want a number from 1 to 4`,
		torchVars + "TAGWIRE_SIZE=2":          "TAGWIRE_SIZE is 2, but the launcher has started 4",
		ompiVars + "PMIX_NAMESPACE=":          "but not PMIX_NAMESPACE",
		"PMIX_RANK=1":                         "has PMIX_RANK but not OMPI_COMM_WORLD_RANK",
		pmiVars + "PMI_FD=":                   "but not PMI_FD: set TAGWIRE_ROOT",
		"PMI_PORT=a PMI_ID=0":                 `PMI_PORT="a": want`,
		"PMI_PORT=a:1":                        "has PMI_PORT but not PMI_ID",
		"SLURM_PROCID=1":                      "has SLURM_PROCID but not SLURM_STEP_NUM_TASKS",
		srunVars + "SLURM_STEP_NODELIST=n[1":  `SLURM_STEP_NODELIST="n[1": want`,
		"JOB_COMPLETION_INDEX=0":              "but not TAGWIRE_SIZE: set that to the Job's completions",
		podVars + "TAGWIRE_ROOT=":             "set TAGWIRE_ROOT to pod 0's name",
	} {
		_, err := detect(vars)
		assert.ErrorContains(t, err, want, vars)
	}
}

func TestHosts(t *testing.T) {
	for list, want := range map[string][]string{
		"n1":                      {"n1"},
		"n[07]":                   {"n07"},
		"n[07,09-10]":             {"n07", "n09", "n10"},
		"a.example,b":             {"a.example", "b"},
		"rack[1-2]-n[9-10]x,door": {"rack1-n9x", "rack1-n10x", "rack2-n9x", "rack2-n10x", "door"},
		"n[1-999999999999],door":  {"n1", "n2", "n3", "n4", "n5"},
	} {
		hosts, err := Hosts(list, 5)
		require.NoError(t, err)
		assert.Equal(t, want, hosts)
	}
}
