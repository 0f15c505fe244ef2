package membership

import (
	"container/list"
	"slices"
)

// A Group is the membership of one communicator. Its exported fields never change.
type Group struct {
	// Context is a number that no other group in the job has. It is 0 for the first.
	Context uint64
	// Origin also identifies the group. It comes from the call that makes the group, so a rank
	// knows it even if that call fails before the context is agreed. It is 0 for the first.
	Origin  uint64
	Members []int // by rank
	Rank    int   // this member's

	m         *Machine
	element   *list.Element // in m.open
	ranks     map[int]int   // by member; nil until rankOf needs it
	used      map[int]bool  // ranks that have been sent KindFirstUse
	left      map[int]bool  // ranks that have closed the group and kept their workers
	failure   *Cause
	death     Death
	broken    bool
	closed    bool
	anySource bool // WatchSenders has been called
	noSenders bool // an event has ended receives from any source
	splits    int
	agreement *agreement // nil until some rank calls Shrink
}

// newGroup makes a group, and applies to it what the machine had heard before.
func (m *Machine) newGroup(parent *Group, context, origin uint64, members []int) *Group {
	g := &Group{
		Context: context, Origin: origin, Members: members, Rank: slices.Index(members, m.self),
		m: m, used: map[int]bool{}, left: map[int]bool{},
	}
	g.element, m.groups[context] = m.open.PushBack(g), g
	m.emit(Created{g, parent})

	if n, ok := m.broken[context]; ok {
		g.onBroken(n)
	}
	if n, ok := m.absent[origin]; ok {
		g.onAbsent(n)
	}
	for _, member := range m.leftEarly[context] {
		g.onLeave(member)
	}
	delete(m.leftEarly, context)
	for _, rank := range g.FailedRanks() {
		g.onRankFailed(Cause{rank, m.failed[members[rank]]})
	}
	g.afterLoss()
	m.agreements.release(origin)
	return g
}

// rankOf returns a member's rank, or -1 if it is not in the group.
func (g *Group) rankOf(member int) int {
	if g.ranks == nil {
		g.ranks = make(map[int]int, len(g.Members))
		for rank, m := range g.Members {
			g.ranks[m] = rank
		}
	}
	if rank, ok := g.ranks[member]; ok {
		return rank
	}
	return -1
}

// causeIn returns a notice's member and error, if g is not nil and has that member.
func (g *Group) causeIn(n Notice) (cause Cause, ok bool) {
	if g == nil {
		return cause, false
	}
	cause = Cause{g.rankOf(n.Member), n.err()}
	return cause, cause.Rank >= 0
}

// Use must be called before the group's first message to or from a rank. It connects to that
// rank, and the two exchange the notices that they may have missed while not connected.
func (g *Group) Use(rank int) {
	if g.used[rank] {
		return
	}
	g.used[rank] = true
	member := g.Members[rank]
	g.m.connect(member)
	if rank != g.Rank {
		g.m.send(member, Notice{Kind: KindFirstUse, Context: g.Context, Origin: g.Origin})
		g.repeatFailures(member)
	}
}

// useNext uses the next rank round the ring that has not left and whose member is suitable. It
// reports whether there is one.
func (g *Group) useNext(suitable func(member int) bool) bool {
	for i := 1; i < len(g.Members); i++ {
		rank := (g.Rank + i) % len(g.Members)
		if !g.left[rank] && suitable(g.Members[rank]) {
			g.Use(rank)
			return true
		}
	}
	return false
}

// repeatFailures tells a member of the group's failures, and of the break that followed them.
func (g *Group) repeatFailures(to int) {
	if g.failure == nil {
		return
	}
	for _, member := range g.Members {
		if g.m.failed[member] != nil {
			g.m.send(to, g.m.failureNotice(member))
		}
	}
	if n, ok := g.m.broken[g.Context]; ok {
		g.m.send(to, n)
	}
}

// onFirstUse tells a member if the group that it has begun to use is broken, closed or missing
// here. It may not have heard, since the members that relay such notices may all have closed.
func (m *Machine) onFirstUse(from int, n Notice) {
	if g := m.groups[n.Context]; g != nil {
		g.repeatFailures(from)
	}
	if reason, ok := m.missed[n.Origin]; ok {
		m.send(from, reason)
	} else if reason, ok := m.broken[n.Context]; ok {
		m.send(from, reason)
	} else if reason, ok := m.absent[n.Origin]; ok {
		m.send(from, reason)
	} else if m.closed[n.Context] {
		m.send(from, Notice{Kind: KindLeave, Context: n.Context})
	}
}

// WatchSenders must be called before the first receive from any source. From then on the group stays
// connected to some other rank for as long as there is one, and then reports [NoSenders].
func (g *Group) WatchSenders() {
	g.anySource = true
	g.watchNextSender()
}

func (g *Group) watchNextSender() {
	if !g.anySource || g.noSenders || g.closed || len(g.Members) == 1 {
		return
	}
	found := g.useNext(func(member int) bool { return !g.m.ended[member] })
	if !found {
		g.noSenders = true
		g.m.emit(NoSenders{g})
	}
}

// Break breaks the group for every rank, unless it is broken already.
func (g *Group) Break(cause Cause) {
	if g.broken {
		return
	}
	n := Notice{Kind: KindBroken, Context: g.Context, Member: g.Members[cause.Rank]}.withError(cause.Err)
	g.m.broken[g.Context] = n
	g.m.emit(Broadcast{n})
	g.markBroken(cause)
}

func (m *Machine) onBroken(n Notice) {
	g := m.groups[n.Context]
	if _, known := m.broken[n.Context]; known || g == nil && len(m.broken) >= maxRemembered {
		return
	}
	m.broken[n.Context] = n
	m.emit(Broadcast{n})
	g.onBroken(n)
}

func (g *Group) onBroken(n Notice) {
	if cause, ok := g.causeIn(n); ok {
		g.markBroken(cause)
	}
}

func (g *Group) markBroken(cause Cause) {
	g.broken = true
	g.recordDeath(cause)
	g.m.emit(Broken{g, cause, g.UnrecoveredDeath()})
}
