//go:build !race

package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A trade is a side with the buffers for an exchange that both sides make alike.
type trade struct {
	*side
	out, in []byte
	reqs    []endpoint.Request
}

func (t *trade) check(err error) {
	if err != nil {
		t.Fatal(err)
	}
}

func (t *trade) recv(tag uint64, n int) {
	_, err := t.Worker.Recv(t.Context(), t.in[:n], tagmatch.Tag(tag))
	t.check(err)
}

func (t *trade) both(out, in mem.Buffer) {
	t.check(endpoint.WaitAll(t.Context(), t.Worker.IRecvBuffer(in, tagmatch.Any()), t.Endpoint.ISendBuffer(1, out)))
}

var trades = []struct {
	name  string
	alloc bool
	spin  string
	make  func(t *trade)
}{
	{name: "eager", make: eagerTrade},
	{name: "eager and asleep", spin: "0", make: eagerTrade},
	{name: "unexpected", make: func(t *trade) {
		t.check(t.Endpoint.Send(t.Context(), 1, t.out[:1000]))
		t.check(t.Endpoint.Send(t.Context(), 2, nil))
		t.recv(2, 0)
		t.recv(1, 1000)
	}},
	{name: "rendezvous", make: longTrade},
	{name: "rendezvous in shared memory", alloc: true, make: longTrade},
	{name: "strided", make: func(t *trade) { t.both(mem.Strided(t.out, 100, 8, 16), mem.Strided(t.in, 50, 16, 32)) }},
	{name: "window", make: func(t *trade) {
		t.reqs = t.reqs[:0]
		for i := range 16 {
			t.reqs = append(t.reqs, t.Worker.IRecv(t.in[8*i:][:8], tagmatch.Any()), t.Endpoint.ISend(1, t.out[:8]))
		}
		t.check(endpoint.WaitAll(t.Context(), t.reqs...))
	}},
	{name: "probe", make: func(t *trade) {
		send := t.Endpoint.ISendSync(1, mem.Of(t.out[:8]))
		m, err := t.Worker.Probe(t.Context(), tagmatch.Any())
		t.check(err)
		recv := m.IRecvBuffer(mem.Of(t.in))
		for range 2 {
			_, _, err = endpoint.WaitAny(t.Context(), send, recv)
			t.check(err)
		}
	}},
}

// fillPools has each side hold as many unexpected messages as it would if the
// other ran ahead, which otherwise happens first when the scheduler pleases.
func (t *trade) fillPools() {
	const ahead = 64
	for range ahead {
		t.check(t.Endpoint.Send(t.Context(), 1, t.out[:8]))
	}
	t.check(t.Endpoint.Send(t.Context(), 2, nil))
	t.recv(2, 0)
	for range ahead {
		t.recv(1, 8)
	}
}

func eagerTrade(t *trade) {
	t.check(t.Endpoint.Send(t.Context(), 1, t.out[:8]))
	t.recv(1, 8)
}

func longTrade(t *trade) { t.both(mem.Of(t.out), mem.Of(t.in)) }

func TestMessagesAllocateNothing(t *testing.T) {
	// AllocsPerRun rounds down, which hides what the runtime allocates now and
	// then, but not one allocation in a batch.
	const runs, batch, size = 50, 10, 100_000
	for _, c := range trades {
		t.Run(c.name, func(t *testing.T) {
			everyLane(t, func(t *testing.T, lane string) {
				warmUp := func(s *side) (runBatch func()) {
					tr := &trade{side: s, out: hostMemory(s, size, c.alloc), in: hostMemory(s, size, c.alloc)}
					tr.fillPools()
					for range 200 {
						c.make(tr)
					}
					return func() {
						for range batch {
							c.make(tr)
						}
					}
				}
				s := pair(t, lane, func(s *side) {
					runBatch := warmUp(s)
					for range runs + 1 {
						runBatch()
					}
					// On self, closing would count as this process's allocations.
					_, _ = s.Worker.Recv(s.Context(), nil, tagmatch.Tag(fenceTag))
				}, worker.WithSetting("TAGWIRE_SPIN", c.spin))
				assert.Zero(t, testing.AllocsPerRun(runs, warmUp(s)))
				s.Send(fenceTag, nil)
			})
		})
	}
}
