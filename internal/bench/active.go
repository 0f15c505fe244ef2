package bench

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// active is what a test of active messages adds to a trial.
type active struct {
	id       uint16 // of the trial's handler, on both ranks
	other    *endpoint.Endpoint
	handled  atomic.Int64
	expected int64
	failure  atomic.Pointer[error]
	requests []endpoint.Request
	// idle is a receive that no message matches. Testing it advances the worker, and it fails if the other rank does.
	idle collectives.Request
}

// registerHandler gives the trial a handler that receives into its buffer, and counts.
func registerHandler(ctx context.Context, t *trial) (tearDown func() error, err error) {
	a := &active{id: uint16(t.index), requests: make([]endpoint.Request, window(t.size))}
	t.active = a
	a.other, err = t.comm.Endpoint(1 - t.rank)
	if err != nil {
		return nil, err
	}
	a.idle = t.comm.IRecv(mem.Buffer{}, 1-t.rank, tagListen)
	tearDown = func() error { return collectives.WaitAll(ctx, a.idle, t.comm.ISend(mem.Buffer{}, 1-t.rank, tagListen)) }
	return tearDown, t.comm.Worker().Handle(a.id, func(ctx context.Context, m worker.Incoming) {
		if err := m.Recv(ctx, t.in); err != nil {
			a.failure.Store(new(err))
		}
		a.handled.Add(1)
	}, worker.Inline())
}

// await polls until n more messages have been handled.
func (a *active) await(ctx context.Context, n int) error {
	a.expected += int64(n)
	for a.handled.Load() < a.expected {
		if a.idle.Test() {
			return errors.Join(errors.New("the other rank has stopped sending"), wait(ctx, a.idle))
		}
	}
	if err := a.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func activePingPong(ctx context.Context, t *trial) error {
	a := t.active
	if t.rank == 1 {
		if err := a.await(ctx, 1); err != nil {
			return err
		}
	}
	if err := a.other.Notify(ctx, a.id, nil, t.out); err != nil || t.rank == 1 {
		return err
	}
	return a.await(ctx, 1)
}

// activeStream moves a window of messages from rank 0 to rank 1, and an empty one back.
func activeStream(ctx context.Context, t *trial) error {
	a := t.active
	if t.rank == 1 {
		if err := a.await(ctx, len(a.requests)); err != nil {
			return err
		}
		return a.other.Notify(ctx, a.id, nil, nil)
	}
	for i := range a.requests {
		a.requests[i] = a.other.INotify(a.id, nil, mem.Of(t.out))
	}
	if err := endpoint.WaitAll(ctx, a.requests...); err != nil {
		return err
	}
	return a.await(ctx, 1)
}
