package collectives

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/job/bootstrap"
	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// The launcher numbers calls by series. A communicator's collectives have its context as their
// series, and its Shrink has the context with the bit shrinkSeries set.
const shrinkSeries stuck.Series = membership.MaxContext + 1

// dialMonitor lets the launcher ask what this rank waits for, if the launcher has a
// monitor. The job runs as well without.
func (j *job) dialMonitor(ctx context.Context, rank int, c *config) {
	if c.rootInfo.Monitor == 0 {
		return
	}
	joined := time.Now()
	monitor, err := bootstrap.DialMonitor(ctx, c.rootInfo, rank, tcpnet.Network(c.Network), func() []byte { return j.state(joined).Encode() })
	if err == nil {
		j.monitor = monitor
	} else if c.logger != nil {
		c.logger.Warn("the launcher will not be able to ask what this rank waits for", "error", err)
	}
}

// state answers the launcher. It takes the lock itself.
func (j *job) state(joined time.Time) stuck.State {
	j.lock()
	if j.membership == nil {
		j.unlock()
		return stuck.State{Waits: []stuck.Wait{{Kind: stuck.Transit, What: "Init", Age: time.Since(joined), Awaited: true}}}
	}
	s := stuck.State{Begun: map[stuck.Series]uint64{}}
	comms := commsByScope{}
	for _, c := range j.comms {
		series := stuck.Series(c.group.Context)
		s.Begun[series], s.Begun[series|shrinkSeries] = c.executor.begun, 0
		if c.shrinking != nil {
			s.Begun[series|shrinkSeries] = 1
		}
		s.Activity += c.executor.begun
		s.Waits = append(append(s.Waits, c.collectiveWaits()...), c.closeWaits()...)
		comms[c.scopes.messages.ID()] = c
	}
	j.unlock()

	whole := j.worker.Snapshot()
	s.Activity += whole.MessagesSent
	s.Waits = append(s.Waits, comms.messageWaits(whole.Pending, whole.Unmatched)...)
	return s
}

// waitSuffix returns the words that mark a wait as one on a derived communicator.
func (c *Comm) waitSuffix() string {
	if c.group.Context == 0 {
		return ""
	}
	return " on a derived communicator"
}

func (c *Comm) collectiveWaits() (waits []stuck.Wait) {
	for _, k := range c.underWay() {
		w := stuck.Wait{
			Kind: stuck.Collective, What: k.name() + c.waitSuffix(), Age: k.Age, Series: stuck.Series(c.group.Context), Number: k.Number,
			Awaited: k.Awaited, Needed: k.blocking,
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

// commsByScope has communicators by the ID of the scope of their messages.
type commsByScope map[uint64]*Comm

// messageWaits returns the waits of sends and receives by rank. It needs no lock.
func (comms commsByScope) messageWaits(pending []worker.PendingOperation, unmatched []worker.UnmatchedMessage) (waits []stuck.Wait) {
	// A message that has come with another tag, or on another communicator, is often the mistake itself.
	type from struct {
		peer tagmatch.PeerID
		with uint64 // a scope or a tag
	}
	oldestTag, tagsSent := map[from]int{}, map[from]bool{}
	for _, m := range slices.Backward(unmatched) {
		if m.Scope&(1<<scopeBits-1) == messageScope {
			oldestTag[from{m.Peer, m.Scope}] = int(m.Tag)
			tagsSent[from{m.Peer, m.Tag}] = true
		}
	}
	for _, op := range pending {
		c := comms[op.Scope]
		if c == nil {
			continue
		}
		rank, tag := c.rankAndTag(op.Peer, op.Tag, op.Mask)
		w := stuck.Wait{
			Kind: stuck.Match, What: "a " + string(op.Kind) + " with " + tagName(tag) + c.waitSuffix(), Age: op.Age,
			Awaited: op.Awaited, Needed: op.Blocking,
		}
		if rank != AnySource {
			w.Peers = []int{c.members[rank]}
		}
		switch otherTag, held := oldestTag[from{op.Peer, op.Scope}]; {
		case op.WaitsFor == worker.NeedReceive:
		case op.WaitsFor != worker.NeedMessage:
			w.Kind, w.Note = stuck.Transit, "it needs "+string(op.WaitsFor)
		case tag != AnyTag && tagsSent[from{op.Peer, op.Tag}]:
			w.Note = "that rank has sent that tag on another communicator"
		case held:
			w.Note = "that rank has sent " + tagName(otherTag) + ", which nothing has matched"
		}
		waits = append(waits, w)
	}
	return waits
}

func (c *Comm) closeWaits() []stuck.Wait {
	if c.closing == nil {
		return nil
	}
	w := stuck.Wait{Kind: stuck.Transit, What: "Close", Age: time.Since(c.closing.since), Awaited: true}
	if c.closing.last {
		for _, conn := range c.job.worker.Endpoints() {
			if rank, known := c.job.memberOf[conn.Peer()]; known {
				w.Peers = append(w.Peers, rank)
			}
		}
		slices.Sort(w.Peers)
	}
	return []stuck.Wait{w}
}

// reportCause tells "tagwire run" which rank an operation's error names, and returns the
// error. If the program now exits, the launcher can look there for the first failure.
// It writes to a socket, so the caller must not hold the lock.
func (c *Comm) reportCause(err error) error {
	monitor := c.job.monitor
	if monitor == nil {
		return err
	}
	named, ok := errors.AsType[*RankError](err)
	switch {
	case ok && uint(named.Rank) < uint(len(c.members)): // a context's cause may be about another communicator
		monitor.ReportCause(c.members[named.Rank])
	case errors.Is(err, errAllGone):
		for _, member := range c.members {
			monitor.ReportCause(member)
		}
	}
	return err
}
