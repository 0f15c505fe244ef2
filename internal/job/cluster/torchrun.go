package cluster

import (
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
)

// torchrun is PyTorch's launcher, or a script that sets its variables.
var torchrun = launcher{
	name:    "torchrun",
	rank:    "RANK",
	size:    "WORLD_SIZE",
	marker:  "TORCHELASTIC_RUN_ID",
	related: []string{"WORLD_SIZE", "LOCAL_RANK"},
	read: func(e *environment) *Job {
		job := e.job("RANK", "WORLD_SIZE", "LOCAL_RANK")
		// The count of restarts is left out: each host keeps its own, and they differ
		// once a rank has failed on only one of them.
		job.identity = e.identity("TORCHELASTIC_RUN_ID", "MASTER_PORT")
		e.countHosts(job, "LOCAL_WORLD_SIZE")
		if e.present("TAGWIRE_ID", "TAGWIRE_ROOT") != nil || job.Size == 1 {
			return job
		}
		host, port := strings.Trim(e.need("MASTER_ADDR"), "[]"), e.number("MASTER_PORT", 1, 65535)
		held := strings.EqualFold(e.get("TORCHELASTIC_USE_AGENT_STORE"), "true")
		switch {
		case job.OneHost:
			job.discovery = thisHost(job.identity + e.identity("MASTER_ADDR"))
			if held {
				job.checkReachable = checkLauncherListens(net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), "MASTER_PORT")
			}
		case held:
			job.discovery = agentStore{host, port}
		default:
			job.discovery = address(host, port)
		}
		return job
	},
}

// An agentStore is discovery through the store that torchrun keeps on MASTER_PORT. The store
// answers anybody. Its protocol is private to PyTorch and may change, so if it is not
// understood the ranks meet on a known port instead.
type agentStore struct {
	host string
	port int
}

func (a agentStore) meet(ctx context.Context, v participant) ([][]byte, error) {
	s, err := openStore(ctx, net.JoinHostPort(a.host, strconv.Itoa(a.port)), "/tagwire/"+v.identity)
	if errors.Is(err, errStoreProtocol) {
		v.log.Info("meeting without torchrun's store", "error", err)
		payloads, again := address(a.host, portOf(v.identity)).meet(ctx, v)
		if again != nil {
			return nil, errors.Join(again, err)
		}
		return payloads, nil
	}
	if err != nil {
		return nil, err
	}
	defer s.conn.Close()
	return v.meetAtPublic(ctx, s)
}
