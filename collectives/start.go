package collectives

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/cluster"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// maxSize is the most ranks that a job may have.
const maxSize = bootstrap.MaxSize

// Init joins the job that a launcher has started this process for: "tagwire run",
// torchrun, Open MPI's or MPICH's mpirun, Slurm's srun, or a Kubernetes Indexed
// Job. Without a launcher it makes a job of one rank, but an environment that is
// half set is an error. A process can join its launcher's job only once.
//
// Ranks on several hosts need a secret: that of [WithSecret] or TAGWIRE_SECRET, or
// else the file tagwire/key in [os.UserConfigDir], which Init makes if it is missing.
//
// If ctx ends first, the error names the ranks that are missing. ctx bounds the
// call alone.
func Init(ctx context.Context, opts ...Option) (*Comm, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	launch, err := cluster.Open(ctx, os.Getenv, c.Values)
	if err != nil {
		return nil, err
	}
	c.rootInfo, c.oneHost = launch.RootInfo(), launch.OneHost
	comm, err := join(ctx, launch.Rank, launch.Size, &c, func(e bootstrap.Entry) ([][]byte, error) {
		return launch.Meet(ctx, e, c.logger)
	})
	if err != nil {
		return nil, err
	}
	comm.job.leaveJob = launch.Leave
	return comm, nil
}

// Join makes this process one rank of the job that id stands for, and returns
// when all size ranks have joined. If ctx ends first, the error names the ranks
// that are missing. ctx bounds the call alone.
func Join(ctx context.Context, id UniqueID, rank, size int, opts ...Option) (*Comm, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	c.rootInfo, err = bootstrap.Unpack(id)
	if err != nil {
		return nil, fault.As(ErrInvalid, err)
	}
	return join(ctx, rank, size, &c, func(e bootstrap.Entry) ([][]byte, error) {
		return bootstrap.Join(ctx, c.rootInfo, e)
	})
}

// JoinAllGather makes this process one rank of a job whose ranks can already reach
// each other by other means, such as an MPI library. All size ranks must call it.
//
// It calls allGather once, on the caller's goroutine. That must fill dst with the
// src of every rank in order of rank, as MPI_Allgather does. src has the same
// length on every rank, and holds the rank's secret. A rank that cannot join calls
// it too, so that the others learn why. ctx bounds the call alone.
func JoinAllGather(ctx context.Context, rank, size int, allGather func(ctx context.Context, dst, src []byte) error, opts ...Option) (*Comm, error) {
	if allGather == nil {
		return nil, errors.New("JoinAllGather needs an all-gather function, not nil")
	}
	gathered := false
	gather := func(dst, src []byte) error {
		gathered = true
		return allGather(ctx, dst, src)
	}
	var comm *Comm
	c, err := configure(opts)
	if err == nil {
		comm, err = join(ctx, rank, size, &c, func(e bootstrap.Entry) ([][]byte, error) {
			return bootstrap.Gather(e, gather)
		})
	}
	if err != nil && !gathered {
		bootstrap.Decline(size, err, gather)
	}
	return comm, err
}

// join starts a rank, which swaps payloads with the others by calling meet.
func join(ctx context.Context, rank, size int, c *config, meet func(bootstrap.Entry) ([][]byte, error)) (*Comm, error) {
	if err := checkSize(size); err != nil {
		return nil, err
	}
	if rank < 0 || rank >= size {
		return nil, fault.Newf(ErrInvalid, "rank %d is out of range: a job of %d has ranks 0 to %d", rank, size, size-1)
	}
	c.oneHost = c.oneHost || size == 1
	j, err := newJob(c)
	if err != nil {
		return nil, err
	}
	if size > 1 {
		j.presence = newPresence(j.payload[payloadFixed:])
	}
	j.dialMonitor(ctx, rank, c)
	payloads, err := meet(bootstrap.Entry{Rank: rank, Size: size, Payload: j.payload, Network: tcpnet.Network(c.Network), Settings: map[string]string{
		"TAGWIRE_ALGORITHM": j.forced.String(), "TAGWIRE_REPRODUCIBLE": fmt.Sprint(j.reproducible),
		"the byte order": fmt.Sprintf("%x", binary.NativeEndian.AppendUint16(nil, 0x0102)),
	}})
	var comm *Comm
	if err == nil {
		comm, err = j.start(rank, payloads)
	}
	if err == nil {
		j.narrowListeners(payloads, c.logger)
		err = j.awaitNeighbours(ctx, comm)
	}
	if err != nil {
		j.abort(err)
		return nil, fmt.Errorf("joining as rank %d of %d: %w", rank, size, err)
	}
	return comm, nil
}

func checkSize(size int) error {
	if size < 1 || size > maxSize {
		return fault.Newf(ErrInvalid, "a job has 1 to %d ranks, not %d", maxSize, size)
	}
	return nil
}
