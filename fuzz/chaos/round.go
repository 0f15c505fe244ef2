package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
)

// tick is how often a round looks at its stopped ranks. Patience is counted in
// ticks, so that time in which the machine ran nothing is not taken for a hang.
const tick = 20 * time.Millisecond

// A record is what happened in a round.
type record struct {
	plan      plan
	events    []event
	exits     []exit // by rank
	hung      bool
	leftovers []string
}

// An exit is how a rank's process ended.
type exit struct {
	code   int // -1 after a signal
	cpu    time.Duration
	output string
}

// A round launches a job, continues its stopped ranks, cuts its links, and keeps the record.
type round struct {
	record
	dir       string
	pipe      *os.File // for the ranks' events
	network   *network // nil on loopback
	root      *bootstrap.Root
	growRoot  *bootstrap.Root
	invited   []int // the members that Grow is to give, once it has been called
	processes []*process
	ended     chan int
	abandon   context.CancelCauseFunc
}

// play runs a round. Its error says why there is no record to judge.
func play(ctx context.Context, p plan) (_ record, err error) {
	// A rank dies with the thread that has started it, and package netns ends the threads that it uses.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r := round{record: record{plan: p}, ended: make(chan int, 2*p.Size)}
	ctx, r.abandon = context.WithCancelCause(ctx)
	defer r.abandon(nil)
	r.dir, err = os.MkdirTemp("", "chaos")
	if err != nil {
		return record{}, err
	}
	defer os.RemoveAll(r.dir) //nolint:errcheck // what a rank left in it has been reported
	if p.Hosts != nil {
		r.network, err = newNetwork(slices.Max(p.Hosts) + 1)
		if err != nil {
			return record{}, err
		}
		defer r.network.close()
	}
	for _, root := range []**bootstrap.Root{&r.root, &r.growRoot} {
		*root, err = r.network.newRoot(ctx)
		if err != nil {
			return record{}, err
		}
		defer (*root).Close()
	}
	reports, pipe, err := os.Pipe()
	if err != nil {
		return record{}, err
	}
	defer reports.Close()
	r.pipe = pipe

	before := files(r.dir)
	r.startRanks(ctx, p.Size, nil)
	r.supervise(ctx, read(reports))
	for _, file := range files(r.dir) {
		if !slices.Contains(before, file) {
			r.leftovers = append(r.leftovers, file)
		}
	}
	return r.record, context.Cause(ctx)
}

// files lists a round's directory, and what has this library's name in /dev/shm.
func files(dir string) []string {
	found, _ := filepath.Glob("/dev/shm/*tagwire*") // the pattern is valid
	entries, _ := os.ReadDir(dir)                   // if it is gone, nothing is left in it
	for _, entry := range entries {
		found = append(found, filepath.Join(dir, entry.Name()))
	}
	return found
}

// read passes on events until every rank has closed the pipe.
func read(pipe *os.File) <-chan event {
	events := make(chan event)
	go func() {
		defer close(events)
		for decoder := json.NewDecoder(pipe); ; {
			var e event
			if decoder.Decode(&e) != nil {
				return
			}
			events <- e
		}
	}()
	return events
}

// supervise returns when every rank has exited.
func (r *round) supervise(ctx context.Context, events <-chan event) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var idle time.Duration
	for events != nil || r.running() {
		if !r.running() {
			r.pipe.Close() // the events end once those in it have been read
		}
		select {
		case e, open := <-events:
			if !open {
				events = nil
			} else {
				r.onEvent(ctx, e)
			}
			if open && e.Kind != stalled {
				idle = 0
			}
		case rank := <-r.ended:
			r.onExit(rank)
		case <-ticker.C:
			r.resumeDue()
			if !slices.ContainsFunc(r.processes, (*process).loading) {
				idle += tick
			}
			if idle >= r.plan.Patience && !r.hung {
				r.hung = true
				for _, p := range r.processes {
					quit(p.cmd.Process)
				}
			}
		}
	}
}

func (r *round) running() bool {
	return slices.ContainsFunc(r.processes, func(p *process) bool { return !p.exited })
}

func (r *round) onEvent(ctx context.Context, e event) {
	r.events = append(r.events, e)
	switch p := r.processes[e.Rank]; {
	case e.Kind == started:
		p.started = true
	case e.Kind == struck && e.Harm.stops():
		p.stoppedBy, p.stoppedAt = e.Harm, time.Now()
	case e.Kind == struck && e.Harm.cutsLinks():
		r.network.cut(r.plan.hostOf(e.Rank), r.plan.Strikes[e.Rank], p.stdin, r.abandon)
	case e.Kind == inviting && r.running():
		r.invite(ctx, e)
	case e.Kind == woke:
		p.stoppedBy = ""
	}
}

func (r *round) onExit(rank int) {
	p := r.processes[rank]
	state := p.cmd.ProcessState
	p.exited, r.exits[rank] = true, exit{state.ExitCode(), state.UserTime() + state.SystemTime(), p.stderr.String()}
	r.reportExit(rank)
	if leftProcesses(p.cmd.Process) {
		r.leftovers = append(r.leftovers, fmt.Sprint("a process started by rank ", rank))
	}
}

// resumeDue continues each rank whose time is up. It does so until the rank says
// that it woke, since a rank reports its stop before it stops.
func (r *round) resumeDue() {
	onlyFrozen := !slices.ContainsFunc(r.processes, func(p *process) bool { return !p.exited && p.stoppedBy != freeze })
	for rank, p := range r.processes {
		if p.stoppedBy == freeze && onlyFrozen ||
			(p.stoppedBy == pause || p.stoppedBy == lapse) && time.Since(p.stoppedAt) >= r.plan.Strikes[rank].Length {
			resume(p.cmd.Process)
		}
	}
}
