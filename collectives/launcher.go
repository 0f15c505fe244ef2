package collectives

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/cluster"
	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

// A launcher is a rank's connections to whatever has started it, if anything has. A job shares it
// with those that grow from it, and the last of them to end closes it.
type launcher struct {
	// These are set before the first communicator is returned, and never change.
	monitor *bootstrap.MonitorConn // nil unless the launcher can ask
	launch  *cluster.Job           // nil unless Init has made the first job

	mu      sync.Mutex
	jobs    []*job
	started bool // start-up is over, so no job comes but by growing from one in the list
}

// newLauncher lets the launcher ask what this rank waits for, if it has a monitor. The job runs as
// well without. The caller must call endStartUp.
func newLauncher(ctx context.Context, rank int, c *config) *launcher {
	l := new(launcher)
	if c.rootInfo.Monitor == 0 {
		return l
	}
	monitor, err := bootstrap.DialMonitor(ctx, c.rootInfo, rank, tcpnet.Network(c.Network), func() []byte { return l.state().Encode() })
	if err == nil {
		l.monitor = monitor
	} else if c.logger != nil {
		c.logger.Warn("the launcher will not be able to ask what this rank waits for", "error", err)
	}
	return l
}

func (l *launcher) add(j *job) { l.update(func() { l.jobs = append(l.jobs, j) }) }

func (l *launcher) remove(j *job) {
	l.update(func() { l.jobs = slices.DeleteFunc(l.jobs, func(other *job) bool { return other == j }) })
}

func (l *launcher) endStartUp() { l.update(func() { l.started = true }) }

// update calls change under the lock, and then closes the connections if nothing needs them.
func (l *launcher) update(change func()) {
	l.mu.Lock()
	change()
	unused := l.started && len(l.jobs) == 0
	l.mu.Unlock()
	if unused && l.monitor != nil {
		l.monitor.Leave()
	}
	if unused && l.launch != nil {
		l.launch.Leave()
	}
}

// forgetCauses tells the launcher that this rank has recovered from the failures that its errors have named.
func (l *launcher) forgetCauses() {
	if l.monitor != nil {
		l.monitor.ForgetCauses()
	}
}

// state answers the launcher for all of the rank's jobs.
func (l *launcher) state() stuck.State {
	l.mu.Lock()
	jobs := slices.Clone(l.jobs)
	l.mu.Unlock()
	all := stuck.State{Begun: map[stuck.Series]uint64{}}
	for _, j := range jobs {
		s := j.state()
		all.Waits = append(all.Waits, s.Waits...)
		all.Activity += s.Activity
		maps.Copy(all.Begun, s.Begun)
		if s.Work != nil {
			all.Work = s.Work
		}
	}
	return all
}
