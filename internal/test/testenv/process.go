package testenv

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
)

// outputTimeout is how long a role has to print what it saw once its test has failed.
const outputTimeout = time.Second

// A Process is a role that is being played. When the test ends it waits for the
// role, and fails if the role did. A process that is stopped then is killed, after
// the others in its role have ended. One that outlasts a failed test, or [Patience], is made to print its stacks.
type Process struct {
	*Pipe
	role    *Role
	process *os.Process // nil for a goroutine
	stopped bool
	killed  atomic.Bool
	waited  bool

	exited chan struct{} // guards the rest
	output strings.Builder
	err    error
}

// Start plays the role in a new process, whose environment is this one's with
// the given NAME=value pairs.
func (r *Role) Start(env ...string) *Process {
	r.tb.Helper()
	return r.StartWith(func(cmd *exec.Cmd) { cmd.Env = append(cmd.Env, env...) })
}

// StartWith is Start for a test that must adjust the command, such as to give
// it namespaces. On Linux, cmd.SysProcAttr is set already.
func (r *Role) StartWith(adjust func(cmd *exec.Cmd)) *Process {
	r.tb.Helper()
	if strings.HasPrefix(os.Getenv(roleVariable), r.tb.Name()+" ") {
		r.tb.Fatal("declare every role of a test before starting any")
	}
	binary, err := os.Executable()
	require.NoError(r.tb, err)
	cmd := exec.Command(binary, arguments(r.tb)...)
	cmd.Env = append(childEnvironment(), roleVariable+"="+r.key())
	dieWithParent(cmd)
	adjust(cmd)
	stdin, err := cmd.StdinPipe()
	require.NoError(r.tb, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(r.tb, err)
	cmd.Stderr = cmd.Stdout

	p := r.newProcess(func(line []byte) { fmt.Fprintf(stdin, "%s\n", line) })
	started := make(chan error)
	go func() {
		// The parent whose death ends the child is this thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			returned := p.relay(stdout)
			p.exit(cmd.Wait(), returned)
		}
	}()
	require.NoError(r.tb, <-started, "starting role %s", r.name)
	p.process = cmd.Process
	r.started = append(r.started, p)
	r.tb.Cleanup(func() {
		for _, other := range r.started {
			if p.stopped && !other.stopped {
				other.End() // or it might see p die, where the test has it only fall silent
			}
		}
		p.End()
	})
	return p
}

func (r *Role) newProcess(out func(line []byte)) *Process {
	return &Process{Pipe: newPipe(r.tb, out), role: r, exited: make(chan struct{})}
}

// relay separates the child's pipe from its output, and reports whether the role returned.
func (p *Process) relay(stdout io.Reader) (returned bool) {
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		text, value, told := strings.Cut(lines.Text(), pipeMark)
		text, done := strings.CutSuffix(text, doneMark)
		switch {
		case told:
			p.in <- []byte(value)
		case done:
			returned = true
		case returned && text == "PASS":
			continue
		default:
			text += "\n"
		}
		p.output.WriteString(text)
	}
	return returned
}

func (p *Process) exit(err error, returned bool) {
	if err == nil && !returned {
		err = errors.New("it exited before its function had returned")
	}
	if err != nil && !p.killed.Load() {
		p.err = fmt.Errorf("role %s failed: %w", p.role.name, err)
		p.cancel(p.err)
	}
	close(p.exited)
	p.in <- nil
}

// Pid returns the process's identifier.
func (p *Process) Pid() int { return p.child().Pid }

// Stop freezes the process, and returns once all its threads have stopped.
func (p *Process) Stop() {
	p.tb.Helper()
	p.stopped = true
	stop(p.tb, p.child())
}

// Continue undoes Stop.
func (p *Process) Continue() {
	p.tb.Helper()
	p.stopped = false
	resume(p.tb, p.child())
}

// Kill ends the process at once and waits for it. That is no failure of the role.
func (p *Process) Kill() {
	p.tb.Helper()
	p.killed.Store(true)
	_ = p.child().Kill() // it may have exited already
	<-p.exited
}

func (p *Process) child() *os.Process {
	p.tb.Helper()
	if p.process == nil {
		p.tb.Fatalf("role %s is a goroutine and not a process", p.role.name)
	}
	return p.process
}

// Wait releases the role from Linger and waits for its end. It marks the test as
// failed if the role did, and returns what the role printed.
func (p *Process) Wait() (output string) {
	p.tb.Helper()
	if p.waited {
		return p.output.String()
	}
	p.waited = true
	p.out(nil)
	select {
	case <-p.exited:
	case <-p.ctx.Done():
		p.interrupt()
	}
	if p.err != nil {
		p.tb.Error(p.err)
	}
	if p.output.Len() > 0 && p.tb.Failed() {
		p.tb.Logf("output of role %s:\n%s", p.role.name, &p.output)
	}
	return p.output.String()
}

// interrupt ends a role that has not ended by itself, with its stacks if it can.
func (p *Process) interrupt() {
	if p.process != nil {
		quit(p.process)
	}
	<-p.exited
}

// End does now what the end of the test would do to the role.
func (p *Process) End() {
	p.tb.Helper()
	switch {
	case p.stopped:
		p.Kill()
	case p.tb.Failed():
		defer time.AfterFunc(outputTimeout, func() { p.cancel(context.Canceled) }).Stop()
	}
	p.Wait()
}
