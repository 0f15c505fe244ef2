package cluster

import (
	"context"
	"errors"
	"strings"
)

// torchrun is PyTorch's launcher, or a script that sets its variables.
var torchrun = launcher{
	name:    "torchrun",
	rank:    "RANK",
	size:    "WORLD_SIZE",
	witness: "TORCHELASTIC_RUN_ID",
	traces:  []string{"WORLD_SIZE", "LOCAL_RANK"},
	read: func(e *environment) *Job {
		job := e.job("RANK", "WORLD_SIZE", "LOCAL_RANK")
		// The count of restarts is left out: each host keeps its own, and they differ
		// once a rank has failed on only one of them.
		job.identity = e.identity("TORCHELASTIC_RUN_ID", "MASTER_PORT")
		if e.present("TAGWIRE_ID", "TAGWIRE_ROOT") != nil || job.Size == 1 {
			return job
		}
		master := address{strings.Trim(e.need("MASTER_ADDR"), "[]"), e.number("MASTER_PORT", 1, 65535)}
		held := strings.EqualFold(e.get("TORCHELASTIC_USE_AGENT_STORE"), "true")
		job.OneHost = e.allHere(job, "LOCAL_WORLD_SIZE")
		switch {
		case job.OneHost:
			job.venue = thisHost(job.identity + e.identity("MASTER_ADDR"))
		case held:
			job.venue = addressOf(master.host, job.identity)
		default:
			job.venue = master
		}
		if held {
			job.venue = agentStore{at: master, fallback: job.venue}
		}
		return job
	},
}

// An agentStore is the venue of a job whose launcher keeps a store on MASTER_PORT.
// The store's protocol is PyTorch's own affair and may change, hence the fallback.
type agentStore struct {
	at       address
	fallback venue
}

func (a agentStore) meet(ctx context.Context, v visit) (Meeting, error) {
	s, err := openStore(ctx, a.at, "/tagwire/"+v.identity)
	if err != nil {
		v.log.Info("meeting without torchrun's store", "error", err)
		m, again := a.fallback.meet(ctx, v)
		if again != nil {
			return m, errors.Join(again, err)
		}
		return m, nil
	}
	defer s.conn.Close()
	m, err := v.meetAt(ctx, s)
	m.Guessable = v.secret == nil // the store answers anybody
	return m, err
}
