package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/settings"
)

// A process is a rank as its round sees it.
type process struct {
	cmd             *exec.Cmd
	stdin           io.Closer
	stderr          bytes.Buffer
	stoppedBy       harm // empty while it runs
	stoppedAt       time.Time
	started, exited bool
}

func (p *process) loading() bool { return !p.started && !p.exited }

// startRanks starts the next count processes, or abandons the round.
func (r *round) startRanks(ctx context.Context, count int, invitation *event) {
	for range count {
		o := order{Plan: r.plan, Rank: len(r.processes), ID: r.root.Info().Pack(), GrowID: r.growRoot.Info().Pack(), Invitation: invitation}
		if err := r.start(ctx, o); err != nil {
			r.abandon(err)
			return
		}
	}
}

func (r *round) start(ctx context.Context, o order) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return err
	}
	p := &process{cmd: exec.CommandContext(ctx, self)}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, settings.Prefix) })
	p.cmd.Env = slices.Concat(inherited, r.plan.Settings,
		[]string{orderVariable + "=" + string(text), "TMPDIR=" + r.dir, "GORACE=atexit_sleep_ms=0"})
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = r.dir, r.pipe, &p.stderr, r.plan.Patience
	if err := isolate(p.cmd); err != nil {
		return err
	}
	if r.network != nil {
		if err := r.network.hosts[r.plan.hostOf(o.Rank)].Enter(p.cmd); err != nil {
			return err
		}
	}
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	r.processes, r.exits = append(r.processes, p), append(r.exits, exit{})
	go func() {
		_ = p.cmd.Wait() // the judge reads the exit code
		r.ended <- o.Rank
	}()
	return nil
}

// invite starts the newcomers, when the first survivor asks for them.
func (r *round) invite(ctx context.Context, e event) {
	if r.invited != nil {
		return
	}
	r.invited = e.Members
	r.startRanks(ctx, slices.Max(e.Members)+1-r.plan.Size, &e)
	for rank, p := range r.processes {
		if p.exited {
			r.reportExit(rank)
		}
	}
}

// reportExit tells the meeting points, so that nobody waits there for a process that has gone.
func (r *round) reportExit(rank int) {
	why := r.processes[rank].cmd.ProcessState.String()
	if rank < r.plan.Size {
		r.root.Exited(rank, why)
	}
	if i := slices.Index(r.invited, rank); i >= 0 {
		r.growRoot.Exited(i, why)
	}
}
