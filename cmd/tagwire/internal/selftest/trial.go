package selftest

import (
	"context"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/worker"
)

// A request begins a trial. The check and each side exchange JSON values. The side gets a
// request, and answers with its address. It then gets its peer's address, and answers with an
// outcome; if it fails, it sends the outcome at once. A side exits only when its input ends,
// so its peer cannot fail because of it, and the first failure reported is the cause.
type request struct {
	Lane  string
	Side  int // 0 connects, and 1 accepts
	Limit time.Duration
}

type answer struct {
	Address *worker.Address // nil if the answer is an outcome
	Outcome outcome
}

// An outcome is what became of a trial.
type outcome struct {
	Status      Status
	Detail, Fix string
	Absent      bool // the machine lacks what the lane needs
	BadSetting  bool
}

// grace is how long a side has to say what it was waiting for, or to exit.
const grace = time.Second

// try has two sides try a lane. It returns the first failure, or else the worse outcome.
func (c Check) try(ctx context.Context, lane string) outcome {
	ctx, cancel := context.WithTimeout(ctx, c.Limit+grace)
	defer cancel()

	var clients [2]*sideClient
	for side := range clients {
		p, err := c.start(ctx, lane)
		if err != nil {
			return diagnose(lane, fmt.Errorf("starting a process to try it: %w", err))
		}
		defer p.stop()
		p.send(request{lane, side, c.Limit})
		clients[side] = p
	}

	var worst outcome
	for pending := [2]<-chan answer{clients[0].answers, clients[1].answers}; pending[0] != nil || pending[1] != nil; {
		var side int
		var a answer
		select {
		case a = <-pending[0]:
		case a = <-pending[1]:
			side = 1
		case <-ctx.Done():
			return outcome{Status: Failed, Detail: fmt.Sprintf("the trial was still running after %v, and was ended", c.Limit)}
		}
		switch {
		case a.Address != nil:
			clients[1-side].send(a.Address)
			continue
		case a.Outcome.Absent || a.Outcome.Status == Failed:
			return a.Outcome
		case worst.Status != Warning:
			worst = a.Outcome
		}
		pending[side] = nil
	}
	return worst
}

func (c Check) start(ctx context.Context, lane string) (*sideClient, error) {
	if lane == "self" {
		return startGoroutine(ctx), nil
	}
	return startProcess(c.Command)
}
