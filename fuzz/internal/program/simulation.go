package program

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tagwire/tagwire/fuzz/internal/simlane"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/worker"
)

const (
	// longPause outlasts every timer that a worker sets in a simulation.
	longPause = time.Second
	// maxTurns ends a wait in which the workers stay busy and get nowhere.
	maxTurns = 1 << 20
	// maxPauses outlasts the liveness limit. It ends a wait of sessions that reconnect, whose
	// heartbeats and probes never let the network rest.
	maxPauses = 45
	// longestOutage is the most pauses for which such sessions hear nothing.
	longestOutage = 12
)

// Simulate is Run on a simulated network, which it also returns. A goroutine that the
// workers leave behind is a panic.
func (p Program) Simulate(t *testing.T) (matches []Match, network *simlane.Network, err error) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		network = simlane.New(p.Network)
		s := &simulation{network: network, program: p, rand: rand.New(rand.NewPCG(p.Network.Seed, 1<<32))}
		matches, err = p.execute(s)
		if err == nil {
			err = network.Audit()
		}
	})
	return matches, network, err
}

// A simulation is deterministic because only one worker runs at a time. Each call or step
// wakes one worker, whose background goroutine is the real one, and the next waits until all
// goroutines are blocked. Time is fake, and no two workers' timers fire together.
type simulation struct {
	network *simlane.Network
	program Program
	rand    *rand.Rand
	run     *run
	workers []*core.Worker
	idle    int // long pauses since anything happened in the present wait
	pauses  int // in the present wait
	outage  int // pauses since the network last came to rest in one
}

func (s *simulation) options() []worker.Option {
	// A spin would wait for a clock that stands still.
	options := append(s.network.Options(), worker.WithSetting("SPIN", "0"))
	if s.program.Reconnects {
		return append(options, worker.WithSetting("LIVENESS", "30s"), worker.WithSetting("RECONNECT", "on"))
	}
	return append(options, worker.WithSetting("LIVENESS", "off"), worker.WithSetting("RECONNECT", "off"))
}

func (s *simulation) connected(r *run) {
	s.run = r
	for a := range r.workers {
		s.workers = append(s.workers, core.SessionOf(r.endpoints[a][(a+1)%len(r.workers)]).Worker())
	}
	if s.program.FailAt > 0 {
		s.network.FailAfter(s.program.FailAt - 1)
	}
	s.network.CutAfter(s.program.Cuts)
}

// drive has a worker poll once, as Test does, or hand off to its background goroutine, as a
// wait does when it parks.
func (s *simulation) drive(h *core.Worker, poll bool) {
	h.Lock()
	if poll {
		h.Poll()
	} else {
		h.HandOff()
	}
	h.Unlock()
	synctest.Wait()
}

func (s *simulation) quiesce() {
	synctest.Wait()
	for a, h := range s.workers {
		if s.run.leaving[a] { // its Close hands off at times that follow a map's order
			s.drive(h, false)
		}
	}
}

// sleep leaves every worker asleep, with no tick to come.
func (s *simulation) sleep() {
	for _, h := range s.workers {
		s.drive(h, false)
	}
}

func (*simulation) stagger() { time.Sleep(time.Microsecond) }

// pause stops the network too. Sessions that reconnect do not outlast every such outage: not one as
// long as the liveness limit, nor one of a second that comes between the two ByeAcks.
func (s *simulation) pause() {
	s.outage++
	if s.program.Reconnects && s.run != nil && (s.outage >= longestOutage || s.run.closed != relation{}) {
		s.outage = 0
		for s.sleep(); s.network.Step(); {
			s.quiesce()
		}
	}
	s.sleep()
	time.Sleep(longPause)
	s.quiesce()
}

func (s *simulation) advance(turn int) bool {
	if turn == 0 {
		s.idle, s.pauses = 0, 0
	}
	defer s.quiesce()
	if len(s.workers) > 0 && s.rand.IntN(4) == 0 {
		s.drive(s.workers[s.rand.IntN(len(s.workers))], s.rand.IntN(2) == 0)
		return true
	}
	if s.network.Step() {
		s.idle = 0
		return turn < maxTurns
	}
	s.idle++
	if s.idle == 1 {
		s.sleep()
	} else {
		s.pauses++
		s.pause()
	}
	if s.program.Reconnects {
		return s.pauses < maxPauses
	}
	return s.idle < 4
}

// done looks without polling.
func (s *simulation) done(r *record) bool {
	h := s.workers[r.At]
	h.Lock()
	defer h.Unlock()
	return !core.HandleOf(r.request).Pending()
}

// linkNumber follows the order in which a run connects its workers.
func linkNumber(a, b int) int { return max(a, b)*(max(a, b)-1)/2 + min(a, b) }

func (s *simulation) isCut(a, b int) bool {
	return !s.program.Reconnects && s.network.IsCut(linkNumber(a, b))
}

func (s *simulation) cutLink(a, b int) bool {
	if s.program.Reconnects {
		s.network.CutAll()
	} else {
		s.network.Cut(linkNumber(a, b))
	}
	return true
}
