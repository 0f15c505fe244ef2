package collectives

import (
	"context"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/bootstrap"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/progress"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/stuck"
	"github.com/tagwire/tagwire/internal/tcpnet"
	"github.com/tagwire/tagwire/tagmatch"
)

// shrinkSeries turns a communicator's series of collectives, which is its context,
// into that of its Shrink.
const shrinkSeries stuck.Series = 1 << 31

// enlist lets the launcher ask what this rank waits for, if its ticket says that it
// would like to. The job runs as well without.
func (w *world) enlist(ctx context.Context, rank int, c *config) {
	if c.ticket.Monitor == 0 {
		return
	}
	joined := time.Now()
	monitor, err := bootstrap.Enlist(ctx, c.ticket, rank, tcpnet.Network(c.Network), func() []byte { return w.state(joined).Encode() })
	if err == nil {
		w.monitor = monitor
	} else if c.logger != nil {
		c.logger.Warn("the launcher will not be able to ask what this rank waits for", "error", err)
	}
}

// closeWorker closes the worker, and only then stops answering the launcher, since a
// close can be stuck too.
func (w *world) closeWorker(ctx context.Context) error {
	if w.leaveJob != nil {
		defer w.leaveJob()
	}
	if w.monitor != nil {
		defer w.monitor.Leave()
	}
	defer w.closePresence()
	return w.worker.Close(ctx)
}

// state takes the lock itself.
func (w *world) state(joined time.Time) stuck.State {
	w.hub.Lock()
	if w.members == nil {
		w.hub.Unlock()
		return stuck.State{Waits: []stuck.Wait{{Kind: stuck.Transit, What: "Init", Age: time.Since(joined), Awaited: true}}}
	}
	s := stuck.State{Begun: map[stuck.Series]uint64{}, Activity: w.hub.Traffic().MessagesSent}
	comms := commsByBase{}
	for _, c := range w.byContext {
		series := stuck.Series(c.context())
		s.Begun[series], s.Begun[series|shrinkSeries] = c.calls.begun, 0
		if c.hasBegun(shrinkNumber) {
			s.Begun[series|shrinkSeries] = 1
		}
		s.Activity += c.calls.begun
		s.Waits = append(append(s.Waits, c.collectiveWaits()...), c.closeWaits()...)
		comms[c.base] = c
	}
	pending, unmatched := w.hub.Pending(0, collectiveBit), w.hub.Unmatched(0, collectiveBit)
	w.hub.Unlock()

	s.Waits = append(s.Waits, comms.messageWaits(pending, unmatched)...)
	return s
}

// on tells the waits of a communicator from those of the job's first.
func (c *Comm) on() string {
	if c.context() == 0 {
		return ""
	}
	return " on a derived communicator"
}

func (c *Comm) collectiveWaits() (waits []stuck.Wait) {
	for _, k := range c.underWay() {
		w := stuck.Wait{
			Kind: stuck.Collective, What: k.name() + c.on(), Age: k.Age, Series: stuck.Series(c.context()), Number: k.Number,
			Awaited: k.Awaited, Needed: k.interest == request.Needed,
		}
		if k.Number == 0 {
			w.Series, w.Number = w.Series|shrinkSeries, 1
		}
		for _, rank := range k.Ranks {
			w.Peers = append(w.Peers, c.members[rank])
		}
		waits = append(waits, w)
	}
	return waits
}

// commsByBase has communicators by the bits that their tags have under userMask.
type commsByBase map[uint64]*Comm

// messageWaits needs no lock.
func (comms commsByBase) messageWaits(pending []peer.Operation, unmatched []peer.Arrival) (waits []stuck.Wait) {
	// A message that has come with another tag, or on another communicator, is often the mistake itself.
	type origin struct {
		from tagmatch.PeerID
		bits uint64 // a part of the tag
	}
	oldestTag, tagsSent := map[origin]int{}, map[origin]bool{}
	for _, m := range slices.Backward(unmatched) {
		oldestTag[origin{m.Peer, m.Tag & userMask}] = int(uint32(m.Tag))
		tagsSent[origin{m.Peer, m.Tag &^ userMask}] = true
	}
	for _, op := range pending {
		from, _ := op.Selector.Source()
		bits, _ := op.Selector.Tag()
		c := comms[bits&userMask]
		if c == nil {
			continue
		}
		rank, tag := c.unselect(op.Selector)
		w := stuck.Wait{
			Kind: stuck.Match, What: "a " + op.Kind + " with " + tagName(tag) + c.on(), Age: op.Age,
			Awaited: op.Interest != request.Unwatched, Needed: op.Interest == request.Needed,
		}
		if rank != AnySource {
			w.Peers = []int{c.members[rank]}
		}
		switch stray, held := oldestTag[origin{from, c.base}]; {
		case op.Need == peer.NeedsReceive:
		case op.Need != peer.NeedsMessage:
			w.Kind, w.Note = stuck.Transit, "it needs "+string(op.Need)
		case tag != AnyTag && tagsSent[origin{from, bits &^ userMask}]:
			w.Note = "that rank has sent that tag on another communicator"
		case held:
			w.Note = "that rank has sent " + tagName(stray) + ", which nothing has matched"
		}
		waits = append(waits, w)
	}
	return waits
}

func (c *Comm) closeWaits() []stuck.Wait {
	if c.closing == nil {
		return nil
	}
	w := stuck.Wait{Kind: stuck.Transit, What: "Close", Age: progress.Since(c.closing.since), Awaited: true}
	if c.closing.last {
		for conn := range c.hub.Conns() {
			if rank, known := c.world.ranks[conn.Peer()]; known {
				w.Peers = append(w.Peers, rank)
			}
		}
		slices.Sort(w.Peers)
	}
	return []stuck.Wait{w}
}
