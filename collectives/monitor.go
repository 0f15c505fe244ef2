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
	leave, err := bootstrap.Enlist(ctx, c.ticket, rank, tcpnet.Network(c.Network), func() []byte { return w.state(joined).Encode() })
	if err == nil {
		w.leaveMonitor = leave
	} else if c.logger != nil {
		c.logger.Warn("the launcher will not be able to ask what this rank waits for", "error", err)
	}
}

// closeWorker closes the worker, and only then stops answering the launcher, since a
// close can be stuck too.
func (w *world) closeWorker(ctx context.Context) error {
	if w.leaveMonitor != nil {
		defer w.leaveMonitor()
	}
	return w.worker.Close(ctx)
}

// state takes the lock itself.
func (w *world) state(joined time.Time) stuck.State {
	w.hub.Lock()
	defer w.hub.Unlock()
	if w.members == nil {
		return stuck.State{Waits: []stuck.Wait{{Kind: stuck.Transit, What: "Init", Age: time.Since(joined), Awaited: true}}}
	}
	s := stuck.State{Begun: map[stuck.Series]uint64{}}
	for _, c := range w.byContext {
		series := stuck.Series(c.context())
		s.Begun[series], s.Begun[series|shrinkSeries] = c.calls.begun, 0
		if c.hasBegun(shrinkNumber) {
			s.Begun[series|shrinkSeries] = 1
		}
		s.Waits = slices.Concat(s.Waits, c.collectiveWaits(), c.messageWaits(), c.closeWaits())
	}
	return s
}

func (c *Comm) collectiveWaits() (waits []stuck.Wait) {
	for _, k := range c.underWay() {
		w := stuck.Wait{
			Kind: stuck.Collective, What: k.name(), Age: k.Age, Series: stuck.Series(c.context()), Number: k.Number,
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

func (c *Comm) messageWaits() (waits []stuck.Wait) {
	// A message that has come with another tag is often the mistake itself.
	strays := map[int]int{} // the oldest tag from each rank
	for _, m := range slices.Backward(c.hub.Unmatched(c.base, userMask)) {
		strays[c.ranks[m.Peer]] = int(uint32(m.Tag))
	}
	for _, op := range c.hub.Pending(c.base, userMask) {
		rank, tag := c.unselect(op.Selector)
		w := stuck.Wait{
			Kind: stuck.Match, What: "a " + op.Kind + " with " + tagName(tag), Age: op.Age,
			Awaited: op.Interest != request.Unwatched, Needed: op.Interest == request.Needed,
		}
		if rank != AnySource {
			w.Peers = []int{c.members[rank]}
		}
		switch stray, held := strays[rank]; {
		case op.Need != peer.NeedsMessage && op.Need != peer.NeedsReceive:
			w.Kind, w.Note = stuck.Transit, "it needs "+string(op.Need)
		case op.Need == peer.NeedsMessage && held:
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
