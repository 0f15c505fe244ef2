package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/settings"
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

// A process is a rank as its round sees it.
type process struct {
	cmd             *exec.Cmd
	stderr          bytes.Buffer
	stoppedBy       harm // empty while it runs
	stoppedAt       time.Time
	started, exited bool
}

func (p *process) loading() bool { return !p.started && !p.exited }

// A round launches a job, continues its stopped ranks, and keeps the record.
type round struct {
	record
	root      *bootstrap.Root
	processes []*process
	ended     chan int
}

// play runs a round. Its error says why there is no record to judge.
func play(ctx context.Context, p plan) (record, error) {
	dir, err := os.MkdirTemp("", "chaos")
	if err != nil {
		return record{}, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // what a rank left in it has been reported
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	root, err := bootstrap.NewRoot(ctx, "127.0.0.1:0", handshake.RandomKey(), nil)
	if err != nil {
		return record{}, err
	}
	defer root.Close()
	reports, pipe, err := os.Pipe()
	if err != nil {
		return record{}, err
	}
	defer reports.Close()

	r := round{record: record{plan: p, exits: make([]exit, p.Size)}, root: root, ended: make(chan int, p.Size)}
	before := files(dir)
	for rank := 0; rank < p.Size && err == nil; rank++ {
		err = r.start(ctx, rank, dir, pipe)
		if err != nil {
			cancel()
		}
	}
	pipe.Close()
	r.supervise(read(reports))
	for _, file := range files(dir) {
		if !slices.Contains(before, file) {
			r.leftovers = append(r.leftovers, file)
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	return r.record, err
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

func (r *round) start(ctx context.Context, rank int, dir string, pipe *os.File) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	text, err := json.Marshal(order{Plan: r.plan, Rank: rank, ID: r.root.Info().Pack()})
	if err != nil {
		return err
	}
	p := &process{cmd: exec.CommandContext(ctx, self)}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, settings.Prefix) })
	p.cmd.Env = slices.Concat(inherited, r.plan.Settings,
		[]string{orderVariable + "=" + string(text), "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0"})
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = dir, pipe, &p.stderr, r.plan.Patience
	if err := isolate(p.cmd); err != nil {
		return err
	}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	r.processes = append(r.processes, p)
	go func() {
		_ = p.cmd.Wait() // the judge reads the exit code
		r.ended <- rank
	}()
	return nil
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
func (r *round) supervise(events <-chan event) {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var idle time.Duration
	for running := len(r.processes); running > 0 || events != nil; {
		select {
		case e, open := <-events:
			if !open {
				events = nil
			} else {
				r.onEvent(e)
			}
			if open && e.Kind != stalled {
				idle = 0
			}
		case rank := <-r.ended:
			running--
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

func (r *round) onEvent(e event) {
	r.events = append(r.events, e)
	switch p := r.processes[e.Rank]; {
	case e.Kind == started:
		p.started = true
	case e.Kind == struck && e.Harm != kill:
		p.stoppedBy, p.stoppedAt = e.Harm, time.Now()
	case e.Kind == woke:
		p.stoppedBy = ""
	}
}

func (r *round) onExit(rank int) {
	p := r.processes[rank]
	state := p.cmd.ProcessState
	p.exited, r.exits[rank] = true, exit{state.ExitCode(), state.UserTime() + state.SystemTime(), p.stderr.String()}
	r.root.Exited(rank, state.String())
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
