package launch

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	// listenPoll is the time between looks at whether Delve listens yet.
	listenPoll = 10 * time.Millisecond
	// clientTime is how long Delve's client has to exit by itself once the job has ended.
	clientTime = 500 * time.Millisecond
)

// A debugSession is the launcher's part in debugging: it says where clients can connect, or runs
// one itself. That client is in the launcher's process group, so it can read the terminal and
// gets Ctrl-C from it.
type debugSession struct {
	job    Job
	plan   debugPlan
	notes  chan []byte // for the supervisor to print; has room for all
	failed chan error  // gets the client's failure; has room for it
}

// startDebugSession returns a session, and a function that ends it. If the job debugs no rank,
// the session does nothing.
func startDebugSession(job Job, plan debugPlan) (*debugSession, func()) {
	s := &debugSession{job: job, plan: plan, notes: make(chan []byte, len(plan.Ranks)), failed: make(chan error, 1)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, rank := range plan.Ranks {
		running.Go(func() { s.serve(ctx, rank) })
	}
	return s, func() {
		cancel()
		running.Wait()
	}
}

func (s *debugSession) serve(ctx context.Context, rank int) {
	address := s.awaitListener(ctx, rank)
	switch {
	case address == "":
	case !s.plan.Listen:
		err := s.runClient(ctx)
		if err != nil {
			s.failed <- fmt.Errorf("the debugger of rank %d has failed: dlv connect: %w", rank, err)
		}
	case s.job.JSON:
		s.notes <- Event{Kind: "debug", Rank: &rank, Address: address}.line()
	default:
		s.notes <- noteText(fmt.Sprintf("rank %d waits for a debugger: dlv connect %s", rank, address))
	}
}

// awaitListener returns the address of a rank's Delve, or "" if ctx ends first.
func (s *debugSession) awaitListener(ctx context.Context, rank int) string {
	for {
		if address := s.plan.listeningAt(rank); address != "" {
			return address
		}
		select {
		case <-time.After(listenPoll):
		case <-ctx.Done():
			return ""
		}
	}
}

// runClient runs Delve's client until the user quits it, or until a moment after ctx ends.
func (s *debugSession) runClient(ctx context.Context) error {
	// The client's parent-death signal depends on the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	cmd := exec.CommandContext(ctx, s.plan.Delve, "connect", "--allow-non-terminal-interactive", s.plan.socket())
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), s.job.Env...), s.job.Stdout, s.job.Stderr
	cmd.SysProcAttr = endWithLauncher()
	cmd.Cancel, cmd.WaitDelay = nil, clientTime
	if s.job.Stdin != nil {
		cmd.Stdin = s.job.Stdin
		defer saveTerminal(s.job.Stdin)()
	}
	return cmd.Run()
}

// saveTerminal returns a function that restores the modes of f, if f is a terminal. A client
// that is killed leaves it without echo.
func saveTerminal(f *os.File) (restore func()) {
	fd := int(f.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return func() {}
	}
	return func() { _ = term.Restore(fd, state) } // it fails only if the terminal has gone
}
