package worker_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/test/testenv"
	"github.com/tagwire/tagwire/internal/test/workertest"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

const (
	testScope      = worker.MaxScope
	rendezvousSize = 1<<20 + 8
)

var errTestCause = errors.New("the test's cause")

// A scopePair is two connected workers in this process, so that a test can order what the two
// do, and the same scope of each.
type scopePair struct {
	*testing.T
	ctx      context.Context
	workers  [2]*worker.Worker
	from, to *worker.Scope      // of the first worker and of the second
	out      *endpoint.Endpoint // from the first to the second
	back     *endpoint.Endpoint
	data     []byte // a message
}

func newScopePair(t *testing.T, lane string, opts ...worker.Option) *scopePair {
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	t.Cleanup(cancel)
	a, b := workertest.New(t, lane, opts...), workertest.New(t, lane, opts...)
	out, err := a.Connect(ctx, b.Address())
	require.NoError(t, err)
	back, err := b.Connect(ctx, a.Address())
	require.NoError(t, err)
	return &scopePair{t, ctx, [2]*worker.Worker{a, b}, a.Scope(testScope), b.Scope(testScope), out, back, pattern(1, 24)}
}

// onEveryLane runs a test with a short message.
func onEveryLane(t *testing.T, test func(p *scopePair), opts ...worker.Option) {
	workertest.Each(t, []string{"self", "shm", "tcp", "quic"}, func(t *testing.T, lane string) { test(newScopePair(t, lane, opts...)) })
}

// withBothProtocols runs a test on every lane, with an eager message and with a long one.
func withBothProtocols(t *testing.T, test func(p *scopePair)) {
	t.Run("eager", func(t *testing.T) { onEveryLane(t, test) })
	t.Run("rendezvous", func(t *testing.T) {
		onEveryLane(t, func(p *scopePair) {
			p.data = pattern(2, rendezvousSize)
			test(p)
		})
	})
}

func (p *scopePair) message(tag uint64) *worker.Send {
	return &worker.Send{To: p.out, Tag: tag, Buffer: mem.Of(p.data)}
}

func (p *scopePair) syncMessage(tag uint64) *worker.Send {
	m := p.message(tag)
	m.Sync = true
	return m
}

func (p *scopePair) receive(sel tagmatch.Selector) *worker.Receive {
	return &worker.Receive{Selector: sel, Buffer: mem.Of(make([]byte, len(p.data)))}
}

// expect receives the pair's message, which must have a tag, with a wildcard.
func (p *scopePair) expect(s *worker.Scope, tag uint64) {
	p.Helper()
	r := p.receive(tagmatch.Any())
	status, err := s.Recv(p.ctx, r)
	require.NoError(p, err)
	require.Equal(p, endpoint.Status{Source: p.back.Peer(), Tag: tag, Len: len(p.data)}, status)
	got, _ := r.Buffer.Bytes()
	workertest.RequireBytes(p, p.data, got)
}

// fence returns once the second worker has seen all that the first has sent.
func (p *scopePair) fence() {
	p.Helper()
	const fenceScope = 99
	sent := p.workers[0].Scope(fenceScope).ISend(&worker.Send{To: p.out})
	_, err := p.workers[1].Scope(fenceScope).Recv(p.ctx, &worker.Receive{Selector: tagmatch.Any()})
	require.NoError(p, errors.Join(err, p.result(sent)))
}

func (p *scopePair) result(r endpoint.Request) error {
	_, err := r.Wait(p.ctx)
	return err
}

func isUnmatched(r endpoint.Request) bool {
	_, unmatched := r.Unmatched()
	return unmatched
}

func TestScopesAreIsolated(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		plain := p.workers[1].IRecv(make([]byte, len(p.data)), tagmatch.Any())
		other := p.workers[1].Scope(1).IRecv(p.receive(tagmatch.Any()))
		sent := p.from.ISend(p.message(5))
		p.fence()
		assert.True(p, isUnmatched(plain))
		assert.True(p, isUnmatched(other))
		p.expect(p.to, 5)
		require.NoError(p, p.result(sent))

		scoped := p.to.IRecv(p.receive(tagmatch.Any()))
		require.NoError(p, p.workers[0].Scope(0).Send(p.ctx, p.message(5)))
		require.NoError(p, p.result(plain), "scope 0 is the worker's own")
		assert.True(p, isUnmatched(scoped))
		assert.False(p, isUnmatched(plain))
	})
}

func TestMessagesWaitForTheirScopeToOpen(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		for tag := range uint64(6) {
			p.workers[0].Scope(1 + tag%2).ISend(p.message(tag))
		}
		p.fence()
		for _, tag := range []uint64{1, 3, 0, 2, 4, 5} {
			p.expect(p.workers[1].Scope(1+tag%2), tag)
		}
	})
}

func TestImmediateData(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		for _, c := range []struct {
			sent, wanted uint64
			agree        bool
		}{{1<<64 - 1, 0, true}, {7, 8, false}, {7, 7, true}, {0, 7, true}} {
			m, r := p.message(1), p.receive(tagmatch.Tag(1))
			m.Immediate, r.Immediate = c.sent, c.wanted
			sent := p.from.ISend(m)
			status, err := p.to.Recv(p.ctx, r)
			require.NoError(p, p.result(sent))
			assert.Equal(p, c.sent, status.Immediate)
			got, _ := r.Buffer.Bytes()
			if c.agree {
				require.NoError(p, err)
				workertest.RequireBytes(p, p.data, got)
				continue
			}
			var mismatch *endpoint.ImmediateError
			require.ErrorAs(p, err, &mismatch)
			assert.Equal(p, []uint64{c.sent, c.wanted}, []uint64{mismatch.Got, mismatch.Want})
			workertest.RequireBytes(p, make([]byte, len(got)), got)
		}
	})
}

func TestConsumeGetsEachByteOnce(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		for _, postFirst := range []bool{true, false} {
			for _, limit := range []int{len(p.data) + 8, len(p.data) - 8, 0} {
				got := make([]byte, min(limit, len(p.data)))
				r := &worker.Receive{Selector: tagmatch.Any(), Len: limit, Consume: func(offset int, part []byte) {
					assert.Zero(p, offset%8)
					for i, b := range part {
						got[offset+i] += b
					}
				}}
				var received endpoint.Request
				if postFirst {
					received = p.to.IRecv(r)
				}
				sent := p.from.ISend(p.message(1))
				if !postFirst {
					p.fence()
					received = p.to.IRecv(r)
				}
				status, err := received.Wait(p.ctx)
				assert.Equal(p, limit < len(p.data), errors.Is(err, endpoint.ErrTruncated), "%v", err)
				assert.Equal(p, len(p.data), status.Len)
				workertest.RequireBytes(p, p.data[:len(got)], got)
				require.NoError(p, p.result(sent))
			}
		}
	})
}

// Whether a Try form succeeds is up to the lane. Either way, each message arrives once and in order.
func TestTryFormsDoAllOrNothing(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		assert.False(p, p.from.TrySend(p.syncMessage(0)))
		_, ok := p.to.TryRecv(p.receive(tagmatch.Any()))
		assert.False(p, ok)
		for tag := range uint64(5) {
			if !p.from.TrySend(p.message(tag)) {
				p.from.ISend(p.message(tag))
			}
			_, ok := p.workers[1].Scope(1).TryRecv(p.receive(tagmatch.Any()))
			require.False(p, ok, "another scope took the message")
			r := p.receive(tagmatch.Any())
			status, ok := p.to.TryRecv(r)
			if !ok {
				p.expect(p.to, tag)
				continue
			}
			assert.Equal(p, tag, status.Tag)
			got, _ := r.Buffer.Bytes()
			workertest.RequireBytes(p, p.data, got)
		}
	})
}

func TestTryFormsSucceedOnSharedMemory(t *testing.T) {
	p := newScopePair(t, "shm")
	var sent, received bool
	for !sent || !received { // the background goroutine may get to a message first
		m := p.message(1)
		m.Immediate = 7
		if p.from.TrySend(m) {
			sent = true
		} else {
			require.NoError(t, p.from.Send(p.ctx, m))
		}
		status, ok := p.to.TryRecv(p.receive(tagmatch.Any()))
		if ok {
			received = true
			assert.Equal(t, endpoint.Status{Source: p.back.Peer(), Tag: 1, Len: len(p.data), Immediate: 7}, status)
			continue
		}
		require.NoError(t, p.result(p.to.IRecv(p.receive(tagmatch.Any()))))
		require.NoError(t, p.ctx.Err())
	}
}

func TestScopeProbe(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		m := p.message(3)
		m.Immediate = 9
		p.from.ISend(m)
		probed, err := p.to.Probe(p.ctx, tagmatch.Any())
		require.NoError(p, err)
		assert.Equal(p, endpoint.Status{Source: p.back.Peer(), Tag: 3, Len: len(p.data), Immediate: 9}, probed.Status)
		assert.ErrorContains(p, p.result(probed.IRecv(nil)), "is nil")
		got := make([]byte, probed.Len)
		consume := func(offset int, part []byte) { copy(got[offset:], part) }
		require.NoError(p, p.result(probed.IRecv(&worker.Receive{Consume: consume, Len: len(got)})))
		workertest.RequireBytes(p, p.data, got)
	})
}

func TestEndSource(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		peer := p.back.Peer()
		p.from.ISend(p.message(1))
		p.fence()
		named, wildcard := p.to.IRecv(p.receive(tagmatch.Tag(2).From(peer))), p.to.IRecv(p.receive(tagmatch.Tag(2)))
		p.to.EndSource(peer, errTestCause)
		assert.ErrorIs(p, p.result(named), errTestCause)
		assert.NoError(p, p.result(p.to.IRecv(p.receive(tagmatch.Tag(1).From(peer)))), "this message had come")
		assert.ErrorIs(p, p.result(p.to.IRecv(p.receive(tagmatch.Tag(1).From(peer)))), errTestCause)
		assert.True(p, isUnmatched(wildcard))
		p.to.EndSource(tagmatch.PeerID{}, nil)
		assert.ErrorIs(p, p.result(wildcard), context.Canceled)
	})
}

func TestScopeCancel(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		sent, received := p.from.ISend(p.syncMessage(1)), p.from.IRecv(p.receive(tagmatch.Any()))
		spared := p.workers[0].Scope(1).ISend(p.syncMessage(2))
		p.fence()
		p.from.Cancel(errTestCause)
		assert.ErrorIs(p, p.result(sent), errTestCause)
		assert.ErrorIs(p, p.result(received), errTestCause)
		p.requireRefusal(p.workers[0].Scope(testScope), errTestCause.Error())
		assert.NoError(p, p.from.Flush(p.ctx), "a cancelled send is no loss")
		p.expect(p.workers[1].Scope(1), 2)
		assert.NoError(p, p.result(spared))
	})
}

// requireRefusal checks that every send and receive in a scope of the first worker fails.
func (p *scopePair) requireRefusal(s *worker.Scope, text string) {
	p.Helper()
	assert.False(p, s.TrySend(p.message(1)))
	assert.ErrorContains(p, s.Send(p.ctx, p.message(1)), text)
	assert.ErrorContains(p, p.result(s.ISend(p.message(1))), text)
	r := p.receive(tagmatch.Any())
	_, ok := s.TryRecv(r)
	assert.False(p, ok)
	_, err := s.Recv(p.ctx, r)
	assert.ErrorContains(p, err, text)
	assert.ErrorContains(p, p.result(s.IRecv(r)), text)
	_, err = s.Probe(p.ctx, tagmatch.Any())
	assert.ErrorContains(p, err, text)
}

func TestScopeDiscard(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		received := p.to.IRecv(p.receive(tagmatch.Tag(9)))
		p.from.ISend(p.message(1))
		early := p.from.ISend(p.syncMessage(1))
		p.fence()
		p.to.Discard(errTestCause)
		assert.ErrorIs(p, p.result(received), errTestCause)
		assert.ErrorIs(p, p.result(early), endpoint.ErrPeerClosed)
		p.from.ISend(p.message(1))
		assert.ErrorIs(p, p.from.Send(p.ctx, p.syncMessage(1)), endpoint.ErrPeerClosed)
		assert.Empty(p, p.workers[1].Snapshot().Unmatched)
		assert.ErrorIs(p, p.from.Flush(p.ctx), endpoint.ErrPeerClosed)

		p.from.Discard(errTestCause)
		p.requireRefusal(p.workers[0].Scope(testScope), errTestCause.Error())
		assert.NoError(p, p.workers[0].Close(p.ctx), "only Flush reports a scope's loss")
	})
}

func TestScopeFlush(t *testing.T) {
	withBothProtocols(t, func(p *scopePair) {
		sent := p.from.ISend(p.syncMessage(1))
		p.workers[0].Scope(1).ISend(p.syncMessage(1)) // is not waited for
		ended, cancel := context.WithCancel(p.ctx)
		cancel()
		assert.ErrorIs(p, p.from.Flush(ended), context.Canceled)
		p.to.IRecv(p.receive(tagmatch.Any()))
		require.NoError(p, p.from.Flush(p.ctx))
		_, err := sent.Wait(ended)
		assert.NoError(p, err, "Flush neither cancels nor collects")
		p.expect(p.workers[1].Scope(1), 1)
	})
}

func TestScopeAfterClose(t *testing.T) {
	onEveryLane(t, func(p *scopePair) {
		posted := p.from.IRecv(p.receive(tagmatch.Any()))
		require.NoError(p, p.workers[0].Close(p.ctx))
		assert.ErrorIs(p, p.result(posted), endpoint.ErrClosed)
		for _, s := range []*worker.Scope{p.from, p.workers[0].Scope(1)} {
			p.requireRefusal(s, "closed")
			assert.NoError(p, s.Notify(p.out, nil))
			assert.NoError(p, s.Flush(p.ctx))

			op := s.StartOperation(nil)
			s.Schedule(func() {
				s.ISend(p.message(1)).OnDone(func(_ endpoint.Status, err error) { op.Complete(err) })
			})
			assert.ErrorIs(p, p.result(op.Request()), endpoint.ErrClosed, "callbacks still run")
			s.EndSource(p.out.Peer(), nil)
			s.Cancel(nil)
			s.Discard(nil)
		}
		p.workers[0].RunCallbacks()
		assert.Empty(p, p.workers[0].Endpoints())
	})
}

func TestScopeRefusesBadArguments(t *testing.T) {
	p := newScopePair(t, "shm")
	for text, m := range map[string]*worker.Send{
		"Send is nil":     nil,
		"endpoint is nil": {},
		"another worker":  {To: p.back},
		"not from this":   {To: new(endpoint.Endpoint)},
		"pointers":        {To: p.out, Buffer: mem.Of([]*int{nil})},
	} {
		assert.ErrorContains(t, p.from.Send(p.ctx, m), text)
		assert.ErrorContains(t, p.result(p.from.ISend(m)), text)
		assert.False(t, p.from.TrySend(m), text)
		if m != nil && m.To != p.out {
			assert.ErrorContains(t, p.from.Notify(m.To, nil), text)
		}
	}
	for text, r := range map[string]*worker.Receive{
		"Receive is nil": nil,
		"pointers":       {Selector: tagmatch.Any(), Buffer: mem.Of([]*int{nil})},
	} {
		_, err := p.to.Recv(p.ctx, r)
		assert.ErrorContains(t, err, text)
		assert.ErrorContains(t, p.result(p.to.IRecv(r)), text)
		_, ok := p.to.TryRecv(r)
		assert.False(t, ok, text)
	}
	assert.ErrorContains(t, p.from.Notify(p.out, make([]byte, worker.MaxNotice+1)), "1025 bytes")

	beyond := p.workers[0].Scope(worker.MaxScope + 1)
	p.requireRefusal(beyond, "out of range")
	assert.ErrorContains(t, beyond.Notify(p.out, nil), "out of range")
	beyond.Discard(nil)

	p.from.Schedule(nil)
	p.to.OnNotice(nil)
	p.to.OnEnd(nil)
	require.NoError(t, p.from.Notify(p.out, nil))
	p.from.ISend(p.message(1)).OnDone(nil)
	p.expect(p.to, 1)
	p.out.Fail(nil)
	assert.NotContains(t, fmt.Sprint(context.Cause(p.out.Context())), "%!")
	<-p.back.Context().Done()
	for _, w := range p.workers {
		w.RunCallbacks()
	}

	var zero worker.Operation
	zero.Complete(nil)
	age := zero.State().Age
	assert.Zero(t, age)
	assert.Error(t, p.result(zero.Request()))
}

func TestMisusedLenFailsTheReceiveAndKeepsTheMessage(t *testing.T) {
	onEveryLane(t, func(p *scopePair) {
		require.NoError(p, p.from.Send(p.ctx, &worker.Send{To: p.out, Tag: 7}))
		for _, r := range []worker.Receive{{Len: 8}, {Len: -1, Consume: func(int, []byte) {}}} {
			_, err := p.to.Recv(p.ctx, &r)
			assert.ErrorContains(p, err, "Len is only for Consume and cannot be negative")
		}
		status, err := p.to.Recv(p.ctx, &worker.Receive{})
		require.NoError(p, err)
		assert.EqualValues(p, 7, status.Tag)
	})
}
