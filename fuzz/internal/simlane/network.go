package simlane

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tagwire/tagwire/tl"
)

// Config says what kind of lane a network imitates.
type Config struct {
	Seed      uint64
	MaxBody   int
	Window    int  // frames in flight before a link is full
	Flusher   bool // links hold frames until they are flushed
	Bulk      bool // links have a second path, on which frames are reordered
	OneSided  bool
	Mover     bool // one-sided operations go on in the background; it overrides Bulk
	SlowMover bool // and only while nothing else can happen
	Flaky     bool // some one-sided operations fail
	// Adapter is for a Mover. Evict then never refuses, and the bytes of a write that has failed
	// may still arrive until its key has been revoked.
	Adapter bool
	// Registrar has links register some buffers before they expose them.
	Registrar bool
	// Delays makes a dial, a registration and the closing of a link each wait for a step.
	Delays bool
	// SecondLane gives the workers a worse lane too. It has no remote memory, and a longer MaxBody.
	SecondLane bool
}

// A Network holds the links between some workers. They are numbered from 0 in the
// order in which they were dialed.
type Network struct {
	config Config
	stir   chan struct{} // says that Step may have work

	mu         sync.Mutex // guards the rest, and every link
	rand       *rand.Rand
	ends       []*link // two for each link, the dialer's first
	operations int
	failAt     int
	cutAt      []int // the operations to come that cut their links, in order
	delayed    []chan struct{}
	registered int // buffers that have been neither exposed nor released
	violations []error
}

// New returns a network with no links.
func New(c Config) *Network {
	c.Bulk = c.Bulk && !c.Mover
	return &Network{config: c, stir: make(chan struct{}, 1), rand: rand.New(rand.NewPCG(c.Seed, 0))}
}

func (n *Network) maxBody(lane string) int {
	if lane == SecondName {
		return 4 * n.config.MaxBody
	}
	return n.config.MaxBody
}

func (n *Network) costs(lane string) tl.Costs {
	c := tl.Costs{Latency: 250 * time.Nanosecond, Bandwidth: 1e9, MaxBody: n.maxBody(lane)}
	c.OneSidedCopies = !n.config.Mover || n.config.Seed%2 == 0
	if n.config.OneSided && lane == Name {
		c.OneSidedBandwidth = 4e9
	}
	return c
}

// Step makes one thing happen on one link, and reports false if nothing can.
func (n *Network) Step() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	events := n.delayEvents()
	for _, l := range n.streams() {
		events = l.events(events)
	}
	if len(events) == 0 || !n.config.SlowMover {
		for _, l := range n.ends {
			events = l.lateWriteEvents(l.revokeEvents(l.transferEvents(events)))
		}
	}
	if len(events) == 0 {
		return false
	}
	events[n.rand.IntN(len(events))]()
	return true
}

// streams returns every end, and those that carry its bulk frames.
func (n *Network) streams() []*link {
	all := slices.Clip(n.ends)
	for _, l := range n.ends {
		all = append(all, l.streams...)
	}
	return all
}

// Run steps the network whenever it can, until stop is closed. Such a run does not
// repeat.
func (n *Network) Run(stop <-chan struct{}) {
	for {
		for n.Step() {
			continue
		}
		select {
		case <-n.stir:
		case <-stop:
			return
		}
	}
}

// unlock ends a call that may have given Step something to do.
func (n *Network) unlock() {
	n.mu.Unlock()
	select {
	case n.stir <- struct{}{}:
	default:
	}
}

// FailAfter makes one operation fail, after count more have worked. If it is a send,
// a flush or an arrival, its link is cut.
func (n *Network) FailAfter(count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.failAt = n.operations + count + 1
}

// Failed reports whether the operation that FailAfter chose has been reached.
func (n *Network) Failed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.failAt > 0 && n.operations >= n.failAt
}

// CutAfter has some operations cut their links. Each count is of the operations that work before
// the next cut.
func (n *Network) CutAfter(counts []int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	at := n.operations
	for _, count := range counts {
		at += count + 1
		n.cutAt = append(n.cutAt, at)
	}
}

// CutsLeft returns how many of the operations that CutAfter chose have not been reached.
func (n *Network) CutsLeft() int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.cutAt)
}

// failsNow counts an operation, cuts the link if that is due, and reports whether the operation
// is the one to fail.
func (l *link) failsNow() bool {
	n := l.network
	n.operations++
	if len(n.cutAt) > 0 && n.cutAt[0] == n.operations {
		n.cutAt = n.cutAt[1:]
		l.sever()
	}
	return n.operations == n.failAt
}

// Cut breaks a link. Frames in flight are lost.
func (n *Network) Cut(number int) {
	n.mu.Lock()
	defer n.unlock()
	n.ends[2*number].sever()
}

// CutAll breaks every link that there is now.
func (n *Network) CutAll() {
	n.mu.Lock()
	defer n.unlock()
	for i := 0; i < len(n.ends); i += 2 {
		n.ends[i].sever()
	}
}

// Lanes returns the name of each link's lane.
func (n *Network) Lanes() (names []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for i := 0; i < len(n.ends); i += 2 {
		names = append(names, n.ends[i].lane)
	}
	return names
}

// IsCut reports whether a link has been cut.
func (n *Network) IsCut(number int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ends[2*number].cut
}

// Trace lists all that has happened, one end of a link after another.
func (n *Network) Trace() (lines []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.streams() {
		for _, e := range l.trace {
			lines = append(lines, fmt.Sprintf("%v: %s %x, %d bytes", l, e.what, e.header, e.bytes))
		}
	}
	return lines
}

// Audit reports what the workers, which have closed, left behind or did against
// the rules of package tl.
func (n *Network) Audit() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	err := errors.Join(n.violations...)
	if n.registered != 0 {
		err = errors.Join(err, fmt.Errorf("%d registrations were neither used nor released", n.registered))
	}
	for _, l := range n.ends {
		if !l.closed {
			err = errors.Join(err, fmt.Errorf("%v was never closed", l))
		}
		for i, x := range l.exposures {
			if !x.revoked {
				err = errors.Join(err, fmt.Errorf("%v: key %d was never revoked", l, i))
			}
		}
	}
	return err
}
