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
)

// Simulate is Run on a simulated network, which it also returns. A goroutine that the
// workers leave behind is a panic.
func (p Program) Simulate(t *testing.T) (matches []Match, network *simlane.Network, err error) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		network = simlane.New(p.Network)
		s := &simulation{network: network, failAt: p.FailAt, rand: rand.New(rand.NewPCG(p.Network.Seed, 1<<32))}
		if matches, err = p.execute(s); err == nil {
			err = network.Audit()
		}
	})
	return matches, network, err
}

// A simulation repeats because only one worker is ever at work. Each call or step
// stirs one, whose background goroutine is the real one, and the next waits until all
// goroutines are blocked. Time is fake, and no two workers' timers fire together.
type simulation struct {
	network *simlane.Network
	failAt  int
	rand    *rand.Rand
	run     *run
	hubs    []*core.Worker
	idle    int // long pauses since anything happened in the present wait
}

func (s *simulation) options() []worker.Option {
	// A spin would wait for a clock that stands still.
	return append(s.network.Options(), worker.WithSetting("SPIN", "0"), worker.WithSetting("LIVENESS", "off"))
}

func (s *simulation) connected(r *run) {
	s.run = r
	for a := range r.workers {
		s.hubs = append(s.hubs, core.SessionOf(r.endpoints[a][(a+1)%len(r.workers)]).Worker())
	}
	if s.failAt > 0 {
		s.network.FailAfter(s.failAt - 1)
	}
}

// stir has a worker poll once, as Test does, or leave all to its background goroutine,
// as a wait does when it parks.
func (s *simulation) stir(h *core.Worker, poll bool) {
	h.Lock()
	if poll {
		h.Poll()
	} else {
		h.HandOff()
	}
	h.Unlock()
	synctest.Wait()
}

func (s *simulation) rest() {
	synctest.Wait()
	for a, h := range s.hubs {
		if s.run.leaving[a] { // its Close hands off at times that follow a map's order
			s.stir(h, false)
		}
	}
}

// sleep leaves every worker asleep, with no tick to come.
func (s *simulation) sleep() {
	for _, h := range s.hubs {
		s.stir(h, false)
	}
}

func (*simulation) stagger() { time.Sleep(time.Microsecond) }

func (s *simulation) pause() {
	s.sleep()
	time.Sleep(longPause)
	s.rest()
}

func (s *simulation) advance(turn int) bool {
	if turn == 0 {
		s.idle = 0
	}
	defer s.rest()
	if len(s.hubs) > 0 && s.rand.IntN(4) == 0 {
		s.stir(s.hubs[s.rand.IntN(len(s.hubs))], s.rand.IntN(2) == 0)
		return true
	}
	if s.network.Step() {
		s.idle = 0
		return turn < maxTurns
	}
	if s.idle++; s.idle == 1 {
		s.sleep()
	} else {
		s.pause()
	}
	return s.idle < 4
}

// done looks without polling.
func (s *simulation) done(r *record) bool {
	h := s.hubs[r.At]
	h.Lock()
	defer h.Unlock()
	return !core.HandleOf(r.request).Pending()
}

// linkNumber follows the order in which a run connects its workers.
func linkNumber(a, b int) int { return max(a, b)*(max(a, b)-1)/2 + min(a, b) }

func (s *simulation) severed(a, b int) bool { return s.network.IsCut(linkNumber(a, b)) }

func (s *simulation) sever(a, b int) bool {
	s.network.Cut(linkNumber(a, b))
	return true
}
