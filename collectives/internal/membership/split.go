package membership

import (
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// A context has the member that offered it in its low bits, and above them the count of that
// member's offers. So it does not depend on the size of the job.
const (
	memberBits = 20
	// MaxMembers is the most members that a job can ever have.
	MaxMembers = 1 << memberBits
	// MaxContext is the largest context.
	MaxContext = 1<<(memberBits+32) - 1
)

var errNoContext = errors.New("this rank has called Split and Shrink 2^32-1 times, which is the limit")

// OfferContext returns a context to propose for a new group. It is unique in the job without
// any coordination, so splits of different groups can overlap in time.
func (m *Machine) OfferContext() (uint64, error) {
	context := (m.offered+1)<<memberBits | uint64(m.self)
	if context > MaxContext {
		return 0, errNoContext
	}
	m.offered++
	return context, nil
}

// BeginSplit counts a Split, and returns the origin of the group that it is to make for a colour.
func (g *Group) BeginSplit(color int) (origin uint64) {
	g.splits++
	return hash(g.Context, g.splits, color)
}

// shrunkOrigin returns the origin of the group that Shrink is to make.
func (g *Group) shrunkOrigin() uint64 { return hash(g.Context, " shrunk") }

func hash(parts ...any) uint64 {
	h := fnv.New64a()
	h.Write(fmt.Append(nil, parts...))
	return h.Sum64()
}

// Derive makes a group of some ranks of g, which is open. It fails with a [Cause] if
// the context, which the first of those ranks has offered, cannot be used.
func (g *Group) Derive(context, origin uint64, ranks []int) (*Group, error) {
	_, closed := g.m.closed[context]
	if context < 1 || context > MaxContext || closed || g.m.groups[context] != nil {
		return nil, Cause{ranks[0], fmt.Errorf("it offered context %d, which cannot be used", context)}
	}
	members := make([]int, len(ranks))
	for i, rank := range ranks {
		members[i] = g.Members[rank]
	}
	return g.m.newGroup(g, context, origin, members), nil
}

// SplitFailed tells the members on which a Split has succeeded not to wait for this one.
func (m *Machine) SplitFailed(origin uint64, err error) {
	if !m.Stopped() { // otherwise the end of its endpoints tells them
		m.onAbsent(m.markMissed(origin, callFailed("Split", err)))
	}
}

// markMissed records that this member will never have a group that others may make, and
// returns the notice that says so.
func (m *Machine) markMissed(origin uint64, err error) Notice {
	n := Notice{Kind: KindAbsent, Member: m.self, Origin: origin}.withError(err)
	m.missed[origin] = n
	m.agreements.release(origin)
	return n
}

// callFailed returns what other members are told of a Split or Shrink that has failed here. Of
// err's classes it keeps only ErrPeerFailed, so that they recover from a death too.
func callFailed(call string, err error) error {
	told := fault.Newf(endpoint.ErrAborted, "its %s failed: %s", call, err.Error())
	if errors.Is(err, endpoint.ErrPeerFailed) {
		return fault.As(endpoint.ErrPeerFailed, told)
	}
	return told
}

func (m *Machine) onAbsent(n Notice) {
	if _, known := m.absent[n.Origin]; known || len(m.absent) >= maxRemembered {
		return
	}
	m.absent[n.Origin] = n
	m.emit(Broadcast{n})
	for g := range m.openGroups {
		if g.Origin == n.Origin {
			g.onAbsent(n)
		}
	}
}

func (g *Group) onAbsent(n Notice) {
	if cause, ok := g.causeIn(n); ok {
		g.Break(cause)
	}
}
