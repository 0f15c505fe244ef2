package cluster

import (
	"context"
	"encoding/hex"
	"fmt"
	"math"

	"github.com/tagwire/tagwire/internal/bootstrap"
)

// pmiLauncher is any that speaks PMI-1 on a descriptor: MPICH's Hydra, and srun --mpi=pmi2.
var pmiLauncher = launcher{
	name:    "PMI (mpiexec, or srun --mpi=pmi2)",
	rank:    "PMI_RANK",
	size:    "PMI_SIZE",
	witness: "MPI_LOCALNRANKS", // Hydra's; under srun, PMI_SIZE is the step's size
	traces:  []string{"PMI_SIZE", "PMI_FD", "PMI_PORT"},
	read: func(e *environment) *Job {
		job := e.job("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID")
		job.identity = e.identity("SLURM_JOB_ID", "SLURM_STEP_ID")
		job.advice = "the environment has PMI_RANK and PMI_SIZE but not PMI_FD: set " + rootAdvice
		job.OneHost = e.allHere(job, "MPI_LOCALNRANKS") || e.stepIsOnOneHost(job)
		if e.has("PMI_FD") {
			job.venue = pmiDescriptor(e.number("PMI_FD", 0, math.MaxInt32))
		}
		return job
	},
}

// A pmiDescriptor is the venue of a job with a PMI server.
type pmiDescriptor int

func (fd pmiDescriptor) meet(ctx context.Context, v visit) (Meeting, error) {
	conn, err := adopt(int(fd))
	if err != nil {
		return Meeting{}, fmt.Errorf("PMI_FD=%d: %w; it serves one call of Init, and whatever starts this program must leave it open", fd, err)
	}
	c := newPMIClient(conn)
	defer c.close(ctx)
	b, err := openPMIBoard(ctx, c, v.Rank)
	if err != nil {
		return Meeting{}, err
	}
	return v.meetAt(ctx, b)
}

// openPMIBoard prefers the server's list of names to its table of keys. A key
// shows only after a barrier, and a barrier does not say whom it waits for.
func openPMIBoard(ctx context.Context, c *pmiClient, rank int) (board, error) {
	if _, err := c.call(ctx, "init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return nil, err
	}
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

// pmiNames is a board in the server's list of names.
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

// pmiTable is a board in the server's table of keys.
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
