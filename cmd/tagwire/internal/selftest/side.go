package selftest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/worker"
)

// RunSide runs one side of a trial. It returns soon after in has ended, even if the trial is
// stuck.
func RunSide(ctx context.Context, in io.Reader, out io.Writer) error {
	requests := json.NewDecoder(in)
	s := side{answers: json.NewEncoder(out), peer: make(chan worker.Address, 1)}
	if err := requests.Decode(&s.request); err != nil {
		return fmt.Errorf("reading what to try: %w", err)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go s.run(ctx)

	var peer worker.Address
	if requests.Decode(&peer) == nil {
		s.peer <- peer
	}
	_, err := io.Copy(io.Discard, in)
	return err
}

type side struct {
	request
	answers *json.Encoder
	peer    chan worker.Address
	worker  *worker.Worker // nil until it is made
}

// run runs the trial and sends the outcome. After a failure it keeps the worker open until
// stopped ends, so that the peer does not fail first.
func (s *side) run(stopped context.Context) {
	ctx, cancel := context.WithTimeoutCause(stopped, s.Limit, fmt.Errorf("the trial's %v are over", s.Limit))
	defer cancel()
	o, err := s.try(ctx)
	if err != nil {
		o = diagnose(s.Lane, err)
	}
	_ = s.answers.Encode(answer{Outcome: o}) // if this fails, nobody is listening
	if err != nil && s.worker != nil {
		<-stopped.Done()
		_ = s.worker.Close(stopped) // its failure has been told
	}
}

func (s *side) try(ctx context.Context) (outcome, error) {
	memories, err := memoriesFor(s.Lane, s.Side)
	if err != nil {
		return outcome{}, err
	}
	ep, err := s.connect(ctx)
	if err != nil {
		return outcome{}, err
	}
	for _, m := range memories {
		for _, size := range sizes {
			if err := exchange(ctx, s.worker, ep, m, s.Side, size); err != nil {
				return outcome{}, err
			}
		}
	}
	return s.describe(ep), s.worker.Close(ctx)
}

func (s *side) connect(ctx context.Context) (ep *endpoint.Endpoint, err error) {
	lanes := []string{s.Lane}
	if !carriesFrames(lanes) {
		lanes = append(lanes, "shm", "tcp")
	}
	// These three settings would lead off loopback, or to ports that a job needs.
	opts := []worker.Option{
		worker.WithLanes(lanes...), worker.WithSetting("ADVERTISE", ""), worker.WithSetting("PATHS", ""), worker.WithSetting("PORTS", ""),
	}
	if s.Lane != "self" && s.Lane != "shm" { // which work with no network at all
		opts = append(opts, worker.WithListen(loopback))
	}
	s.worker, err = worker.New(opts...)
	if err != nil {
		return nil, err
	}
	if err := s.answers.Encode(answer{Address: new(s.worker.Address())}); err != nil {
		return nil, err
	}
	if s.Side == 1 {
		return s.worker.Accept(ctx)
	}
	select {
	case peer := <-s.peer:
		return s.worker.Connect(ctx, peer)
	case <-ctx.Done():
		return nil, fmt.Errorf("the other process has not made its worker: %w", fault.Ended(ctx))
	}
}

// describe is the outcome of a trial in which every message arrived.
func (s *side) describe(ep *endpoint.Endpoint) outcome {
	o := outcome{Status: OK, Detail: carried + " between two processes"}
	switch s.Lane {
	case "self":
		o.Detail = carried + " within a process"
	case "cuda":
		way := ep.Route().Way
		o.Detail = fmt.Sprintf("%s in GPU memory, by route %q", carried, way)
		if way != endpoint.WayHost {
			break
		}
		reasons := []string{"GPU memory arrives whole, but by way of the host, which is slower"}
		for _, r := range ep.Refusals() {
			if r.Lane == s.Lane {
				reasons = append(reasons, r.Err.Error())
			}
		}
		o = outcome{Status: Warning, Detail: strings.Join(reasons, ": "), Fix: fixHostRoute}
	}
	return o
}
