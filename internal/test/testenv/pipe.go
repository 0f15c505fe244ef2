package testenv

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

// Patience is how long a test and its roles may wait for one another.
const Patience = 90 * time.Second

// pipeDepth is how many values Tell can be ahead of Hear.
const pipeDepth = 1024

// A Pipe is one end of the side channel between a test and a role. Values cross
// it as JSON. It is for the goroutine that runs the test or role.
type Pipe struct {
	tb     testing.TB
	ctx    context.Context
	cancel context.CancelCauseFunc
	in     chan []byte // an empty line says that no other follows
	out    func(line []byte)
	ended  bool
}

func newPipe(tb testing.TB, out func(line []byte)) *Pipe {
	p := &Pipe{tb: tb, in: make(chan []byte, pipeDepth), out: out}
	p.ctx, p.cancel = context.WithCancelCause(context.Background())
	timer := time.AfterFunc(Patience, func() {
		p.cancel(fmt.Errorf("the test has taken %v: %w", Patience, context.DeadlineExceeded))
	})
	tb.Cleanup(func() { timer.Stop() })
	return p
}

// Alone returns a pipe with no other end, for a test that needs only its context.
func Alone(tb testing.TB) *Pipe { return newPipe(tb, func([]byte) {}) }

// Context returns a context that ends when the other side has failed, or after
// [Patience]. A wait that uses it cannot hang the test.
func (p *Pipe) Context() context.Context { return p.ctx }

// Tell sends a value to the other side, and does not wait for it to be heard.
func (p *Pipe) Tell(value any) {
	p.tb.Helper()
	line, err := json.Marshal(value)
	if err != nil {
		p.tb.Fatal(err)
	}
	p.out(line)
}

// Hear waits for the next value that the other side tells.
func Hear[T any](p *Pipe) (value T) {
	p.tb.Helper()
	line := p.next()
	if len(line) == 0 {
		p.tb.Fatalf("waiting for a %T: the other side has finished", value)
	}
	if err := json.Unmarshal(line, &value); err != nil {
		p.tb.Fatalf("waiting for a %T, heard %s: %v", value, line, err)
	}
	return value
}

// Reach tells the other side that this one has come to a step.
func (p *Pipe) Reach(step string) { p.Tell(step) }

// Await waits for the other side to Reach a step.
func (p *Pipe) Await(step string) {
	p.tb.Helper()
	if got := Hear[string](p); got != step {
		p.tb.Fatalf("waiting for the other side to reach %q, but it reached %q", step, got)
	}
}

// Meet returns once both sides have come to a step.
func (p *Pipe) Meet(step string) {
	p.tb.Helper()
	p.Reach(step)
	p.Await(step)
}

// Linger holds a role until its test has ended or waits for it.
func (p *Pipe) Linger() {
	p.tb.Helper()
	if line := p.next(); len(line) > 0 {
		p.tb.Fatalf("the role has finished without hearing %s", line)
	}
}

func (p *Pipe) next() (line []byte) {
	p.tb.Helper()
	if p.ended {
		return nil
	}
	select {
	case line = <-p.in:
	case <-p.ctx.Done():
		p.tb.Fatalf("waiting for the other side: %v", context.Cause(p.ctx))
	}
	p.ended = len(line) == 0
	return line
}
