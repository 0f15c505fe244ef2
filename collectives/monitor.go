package collectives

import (
	"errors"
	"slices"
	"time"

	"github.com/tagwire/tagwire/collectives/internal/membership"
	"github.com/tagwire/tagwire/internal/job/stacks"
	"github.com/tagwire/tagwire/internal/job/stuck"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/worker"
)

// The launcher numbers calls by series. A communicator's Shrink has the series of its collectives
// with the bit shrinkSeries flipped.
const shrinkSeries stuck.Series = membership.MaxContext + 1

// series returns the series of c's collectives. Contexts are unique only within a job, so in one
// that has grown from another they are mixed with a number that all its ranks know.
func (c *Comm) series() stuck.Series {
	if !c.job.grown {
		return stuck.Series(c.group.Context)
	}
	return stuck.Series(c.group.Context ^ hash(string(c.job.members[0].address)))
}

// state answers the launcher. It reads the goroutines' stacks only if some wait is old enough
// to be reported, since that stops the program for a moment. It takes the lock itself.
func (j *job) state() stuck.State {
	whole := j.worker.Snapshot()
	s := j.stateFrom(whole, nil)
	old := slices.ContainsFunc(s.Waits, func(w stuck.Wait) bool { return w.Awaited && w.Age >= stuck.Settled }) ||
		slices.ContainsFunc(whole.Pending, func(op worker.PendingOperation) bool { return op.Awaited && op.Age >= stuck.Settled })
	if !old {
		return s
	}
	return j.stateFrom(j.worker.SnapshotWithLocations(), stacks.Take())
}

// stateFrom takes the lock itself.
func (j *job) stateFrom(whole worker.Snapshot, all goroutines) stuck.State {
	j.lock()
	if j.membership == nil {
		j.unlock()
		return stuck.State{Waits: []stuck.Wait{j.meetingWait(all)}}
	}
	s := stuck.State{Begun: map[stuck.Series]uint64{}, Activity: whole.MessagesSent}
	comms := commsByScope{}
	for _, c := range j.comms {
		series := c.series()
		s.Begun[series], s.Begun[series^shrinkSeries] = c.executor.begun, 0
		if c.shrinking != nil {
			s.Begun[series^shrinkSeries] = 1
		}
		s.Activity += c.executor.begun
		s.Waits = append(append(s.Waits, c.collectiveWaits(all, whole.Pending)...), c.closeWaits(all)...)
		comms[c.scopes.messages.ID()] = namedComm{c, c.name.current()}
	}
	j.unlock()

	s.Waits = append(s.Waits, comms.messageWaits(whole.Pending, whole.Unmatched)...)
	s.Waits = append(s.Waits, j.otherWaits(comms, whole.Pending)...)
	for i := range s.Waits {
		j.useLaunchRanks(&s.Waits[i])
	}
	s.Work = all.work()
	return s
}

// meetingWait describes the wait of a job whose ranks have not met yet.
func (j *job) meetingWait(all goroutines) stuck.Wait {
	w := stuck.Wait{Kind: stuck.Transit, What: "Init", Location: all.in("collectives.startRank"), Age: time.Since(j.made), Awaited: true}
	if g := j.config.growth; g != nil {
		w.What = g.call
	}
	return w
}

// useLaunchRanks turns the members that w waits for into the launcher's ranks. It needs no lock.
func (j *job) useLaunchRanks(w *stuck.Wait) {
	members := w.Peers
	w.Peers = nil
	for _, member := range members {
		if rank := j.lineage[member].launchRank; rank != NoRank {
			w.Peers = append(w.Peers, rank)
		} else if w.Kind == stuck.Match {
			w.Kind, w.Note = stuck.Transit, "its peer is a newcomer that this launcher has not started"
		}
	}
}

func (c *Comm) collectiveWaits(all goroutines, pending []worker.PendingOperation) (waits []stuck.Wait) {
	for _, k := range c.underWay() {
		w := stuck.Wait{
			Kind: stuck.Collective, What: k.name(), Comm: c.name.current(), Location: all.collective(c, k, pending),
			Age: k.Age, Series: c.series(), Number: k.Number, Awaited: k.Awaited, Needed: k.needed,
		}
		if k.Number == 0 {
			w.Series, w.Number = w.Series^shrinkSeries, 1
		}
		for _, rank := range k.Ranks {
			w.Peers = append(w.Peers, c.members[rank])
		}
		waits = append(waits, w)
	}
	return waits
}

// commsByScope has communicators by the ID of the scope of their messages.
type commsByScope map[uint64]namedComm

// A namedComm has a communicator's name for use without the lock.
type namedComm struct {
	*Comm
	name string
}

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
		c, known := comms[op.Scope]
		if !known {
			continue
		}
		rank, tag := c.rankAndTag(op.Peer, op.Tag, op.Mask)
		w := stuck.Wait{
			Kind: stuck.Match, What: "a " + string(op.Kind) + " with " + tagName(tag), Comm: c.name, Location: op.Location,
			Age: op.Age, Awaited: op.Awaited, Needed: op.Blocking,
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

// otherWaits returns the program's waits for operations that are not sends and receives by rank,
// such as calls, puts, and those of a library in a scope of its own. The operations that tagwire
// waits for itself have no location, and are left out. It needs no lock.
func (j *job) otherWaits(comms commsByScope, pending []worker.PendingOperation) (waits []stuck.Wait) {
	for _, op := range pending {
		_, byRank := comms[op.Scope]
		if byRank || op.Location == "" {
			continue
		}
		w := stuck.Wait{Kind: stuck.Match, What: withArticle(op.Kind), Location: op.Location, Age: op.Age, Awaited: true, Needed: op.Blocking}
		if op.Scope&(1<<scopeBits-1) == libraryScope {
			w.Comm = comms[op.Scope-libraryScope+messageScope].name
		}
		member, known := j.memberOf[op.Peer]
		if known {
			w.Peers = []int{member}
		}
		outsider := !known && op.Peer != tagmatch.PeerID{}
		switch {
		case op.WaitsFor == worker.NeedSignal: // only a peer's program ends it, as for a receive from any source
			w.What += " for a signal"
		case outsider || op.WaitsFor != worker.NeedMessage && op.WaitsFor != worker.NeedReceive:
			w.Kind, w.Note = stuck.Transit, "it needs "+string(op.WaitsFor)
		}
		waits = append(waits, w)
	}
	return waits
}

func withArticle(kind worker.OperationKind) string {
	if kind == worker.KindOpen || kind == worker.KindAtomic {
		return "an " + string(kind)
	}
	return "a " + string(kind)
}

func (c *Comm) closeWaits(all goroutines) []stuck.Wait {
	if c.closing == nil {
		return nil
	}
	w := stuck.Wait{Kind: stuck.Transit, What: "Close", Comm: c.name.current(), Age: time.Since(c.closing.since), Awaited: true}
	w.Location = all.in("collectives.(*Comm).Close")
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
	monitor := c.job.launcher.monitor
	if monitor == nil {
		return err
	}
	report := func(member int) {
		if rank := c.job.lineage[member].launchRank; rank != NoRank {
			monitor.ReportCause(rank)
		}
	}
	named, ok := errors.AsType[*RankError](err)
	switch {
	case ok && uint(named.Rank) < uint(len(c.members)): // a context's cause may be about another communicator
		report(c.members[named.Rank])
	case errors.Is(err, errAllGone):
		for _, member := range c.members {
			report(member)
		}
	}
	return err
}
