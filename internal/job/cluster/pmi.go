package cluster

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"os"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// pmiLauncher is any that speaks PMI-1 on a descriptor: MPICH's Hydra, and srun --mpi=pmi2.
var pmiLauncher = launcher{
	name:    "PMI (mpiexec, or srun --mpi=pmi2)",
	rank:    "PMI_RANK",
	size:    "PMI_SIZE",
	marker:  "MPI_LOCALNRANKS", // Hydra's; under srun, PMI_SIZE is the step's size
	related: []string{"PMI_SIZE", "PMI_FD"},
	read: func(e *environment) *Job {
		hydra := e.has("MPI_LOCALNRANKS")
		srun := !hydra && e.isStep("PMI_RANK", "PMI_SIZE")
		if srun && !e.has("PMI_FD") {
			return nil // Cray's Slurm sets the variables for a PMI of its own
		}
		if !hydra && e.has("PMI_JOBID") && e.inBatchScript() {
			return nil // they are those of the step that submitted the script
		}
		job := e.job("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID")
		job.identity = e.identity("SLURM_JOB_ID", "SLURM_STEP_ID")
		job.advice = "the environment has PMI_RANK and PMI_SIZE but not PMI_FD: set " + rootAdvice
		e.countHosts(job, "MPI_LOCALNRANKS")
		if srun {
			hosts, _ := Hosts(e.get("SLURM_STEP_NODELIST"), 2)
			job.OneHost, job.manyHosts, job.checkInherited = len(hosts) == 1, len(hosts) > 1, e.checkTerminal
		}
		switch {
		case job.OneHost && srun:
			job.checkReachable = checkLauncherNamespace(e.stepDaemon())
		case job.OneHost:
			job.checkReachable = checkLauncherNamespace(os.Getppid())
		}
		if e.has("PMI_FD") {
			job.discovery, job.pmi = pmiDiscovery{}, &pmiSession{fd: e.number("PMI_FD", 0, math.MaxInt32)}
		}
		return job
	},
}

// A pmiDiscovery is discovery through a PMI server. No secret is stored there: other users can
// read what Slurm's server keeps, and Hydra passes it between hosts in the clear.
type pmiDiscovery struct{}

func (pmiDiscovery) meet(ctx context.Context, v participant) ([][]byte, error) {
	b, err := openPMIStore(ctx, v.pmi.client, v.Rank)
	if err != nil {
		return nil, err
	}
	return v.meetAtPublic(ctx, b)
}

// openPMIStore prefers the server's name service to its key-value table. A key is visible only
// after a barrier, and a barrier does not say which ranks are missing.
func openPMIStore(ctx context.Context, c *pmiClient, rank int) (store, error) {
	reply, err := c.call(ctx, "get_my_kvsname", "my_kvsname")
	if err != nil {
		return nil, err
	}
	table := reply["kvsname"]
	// A list of names may serve several jobs.
	names := pmiNames{c, thisHost(table).name()}
	switch err := names.publish(ctx, fmt.Sprint(names.service, "-", rank), "here"); {
	case err == nil:
		return names, nil
	case refusedByPMI(err):
		return &pmiTable{client: c, name: table}, nil
	default:
		return nil, err
	}
}

// pmiNames is a store in the server's list of names.
type pmiNames struct {
	client  *pmiClient
	service string
}

func (b pmiNames) publish(ctx context.Context, service, value string) error {
	_, err := b.client.call(ctx, "publish_name service="+service+" port="+value, "publish_result")
	return err
}

func (b pmiNames) post(ctx context.Context, id string) error { return b.publish(ctx, b.service, id) }

func (b pmiNames) read(ctx context.Context) (string, error) {
	reply, err := b.client.call(ctx, "lookup_name service="+b.service, "lookup_result")
	if refusedByPMI(err) || err == nil && reply["port"] == "" {
		return "", bootstrap.ErrAbsent
	}
	return reply["port"], err
}

// pmiTable is a store in the server's table of keys.
type pmiTable struct {
	client *pmiClient
	name   string
	id     string // once it is known
}

func (b *pmiTable) post(ctx context.Context, id string) error {
	if _, err := b.client.call(ctx, fmt.Sprintf("put kvsname=%s key=tagwire value=%x", b.name, id), "put_result"); err != nil {
		return err
	}
	return b.barrier(ctx)
}

func (b *pmiTable) read(ctx context.Context) (string, error) {
	if b.id != "" {
		return b.id, nil
	}
	if err := b.barrier(ctx); err != nil {
		return "", err
	}
	reply, err := b.client.call(ctx, "get kvsname="+b.name+" key=tagwire", "get_result")
	if err != nil {
		return "", err
	}
	id, err := hex.DecodeString(reply["value"])
	if err != nil {
		return "", fmt.Errorf("the PMI server has changed what rank 0 put: %w", err)
	}
	b.id = string(id)
	return b.id, nil
}

func (b *pmiTable) barrier(ctx context.Context) error {
	if _, err := b.client.call(ctx, "barrier_in", "barrier_out"); err != nil {
		return fmt.Errorf("waiting for all ranks at the launcher's barrier, which does not say which are missing: %w", err)
	}
	return nil
}
