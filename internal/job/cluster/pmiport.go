package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// pmiPortTimeout bounds the wait for a server that is on this host, and was listening before this process started.
const pmiPortTimeout = 20 * time.Second

// errAskPMI reports that the rank and the size are not in the environment.
var errAskPMI = errors.New("only the server at PMI_PORT knows the rank and the size")

// pmiPort is a launcher that speaks PMI-1 on a TCP port, as Hydra does under -pmi-port.
var pmiPort = launcher{
	name:    "PMI (mpiexec -pmi-port)",
	rank:    "PMI_ID",
	size:    "PMI_PORT",
	related: []string{"PMI_PORT"},
	read: func(e *environment) *Job {
		if !e.has("PMI_PORT") {
			return nil
		}
		e.number("PMI_ID", 0, math.MaxInt32)
		if _, _, err := net.SplitHostPort(e.get("PMI_PORT")); err != nil {
			e.reject("PMI_PORT=%.200q: want a host and a port", e.get("PMI_PORT"))
		}
		if e.pmiAnswer == nil {
			e.mustAskPMI = true
			return nil
		}
		job := e.pmiAnswer
		e.countHosts(job, "MPI_LOCALNRANKS")
		return job
	},
}

// openPMIPort asks the server for the rank and the size, and then completes the detection.
func (e *environment) openPMIPort(ctx context.Context) (*Job, error) {
	// The server takes a second connection for the same rank as a replacement for the first.
	rankID := digestOf(e.identity("PMI_PORT", "PMI_ID"))
	if _, again := joinedRanks.Load(rankID); again {
		return nil, ErrJoined
	}
	if err := e.checkParent(rankID, "PMI_ID", "PMI_PORT"); err != nil {
		return nil, err
	}
	answer, err := askPMI(ctx, e.get("PMI_PORT"), e.get("PMI_ID"))
	if err != nil {
		return nil, fmt.Errorf("asking the launcher at PMI_PORT=%s: %w; if this process has only inherited PMI_PORT and PMI_ID, unset them", e.get("PMI_PORT"), err)
	}
	e.pmiAnswer, e.mustAskPMI = answer, false
	job, err := e.detect()
	if err != nil {
		answer.Leave()
		return nil, err
	}
	job.rankID = rankID
	return job, nil
}

// askPMI connects to a server, and returns the job that it describes.
func askPMI(ctx context.Context, hostport, id string) (*Job, error) {
	ctx, cancel := context.WithTimeout(ctx, pmiPortTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostport)
	if err != nil {
		return nil, err
	}
	client := newPMIClient(conn)
	rank, size, err := client.identify(ctx, id)
	if err == nil && (rank < 0 || rank >= size || size > bootstrap.MaxSize) {
		err = fmt.Errorf("it says that this is rank %d of %d", rank, size)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Job{Rank: rank, Size: size, discovery: pmiDiscovery{}, pmi: &pmiSession{client: client}}, nil
}
