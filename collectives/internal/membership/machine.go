package membership

import (
	"container/list"
	"errors"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
)

// maxRemembered bounds each kind of record that is kept about groups other than this member's own.
const maxRemembered = 1 << 16

// A Machine is one member's state. It is not safe for concurrent use.
type Machine struct {
	self      int
	nameRanks func([]int) string
	outputs   []Output

	// What is known of other members.
	failed  map[int]error
	ended   map[int]bool // the endpoint to it has ended
	exited  map[int]bool
	removed map[int]bool // a Shrink has left it out

	suspected bool  // other members may have gone on without this one
	excluded  error // nil unless a member that has not failed has reported this one as failed

	open    list.List         // of *Group, oldest first
	groups  map[uint64]*Group // the same, by context
	closed  map[uint64]bool   // contexts that this member has closed; true once it has announced that
	offered uint64            // how many contexts it has offered

	// What is known of groups, whether or not this member has them.
	broken     map[uint64]Notice // by context
	absent     map[uint64]Notice // by origin
	missed     map[uint64]Notice // by origin: why this member lacks the group
	leftEarly  map[uint64][]int  // by context: members that closed it before this one had made it
	queries    map[topic]*query
	agreements agreements
}

// New returns the machine of one member. nameRanks lists ranks for an error, as in "ranks 3, 5-9".
func New(self int, nameRanks func([]int) string) *Machine {
	return &Machine{
		self: self, nameRanks: nameRanks,
		failed: map[int]error{}, ended: map[int]bool{}, exited: map[int]bool{}, removed: map[int]bool{},
		groups: map[uint64]*Group{}, closed: map[uint64]bool{},
		broken: map[uint64]Notice{}, absent: map[uint64]Notice{}, missed: map[uint64]Notice{},
		leftEarly: map[uint64][]int{}, queries: map[topic]*query{},
		agreements: agreements{partial: map[int][]byte{}, results: map[uint64][]Notice{}},
	}
}

// Start makes the job's first group, with size members, and connects to this one's neighbours.
func (m *Machine) Start(size int) *Group {
	members := make([]int, size)
	for i := range members {
		members[i] = i
	}
	g := m.newGroup(nil, 0, 0, members)
	for _, member := range Neighbours(m.self, size) {
		m.connect(member)
	}
	return g
}

// Neighbours returns the ranks that are a power of two away from one, in either direction round
// a ring. They are connected from the start, so several ranks see each failure, and the
// notice of it finds a way round further failures.
func Neighbours(rank, size int) (ranks []int) {
	for d := 1; d < size; d *= 2 {
		ranks = append(ranks, (rank+d)%size, (rank-d+size)%size)
	}
	slices.Sort(ranks)
	return slices.Compact(ranks)
}

// Stop closes every group without telling anyone. No [Connect] follows it.
func (m *Machine) Stop() {
	for !m.Stopped() {
		m.open.Front().Value.(*Group).remove()
	}
}

// openGroups yields the groups that have not been closed, oldest first.
func (m *Machine) openGroups(yield func(*Group) bool) {
	for e := m.open.Front(); e != nil; e = e.Next() {
		if !yield(e.Value.(*Group)) {
			return
		}
	}
}

// Stopped reports whether every group has been closed.
func (m *Machine) Stopped() bool { return m.open.Len() == 0 }

// Next returns the oldest output that has not been taken, or nil.
func (m *Machine) Next() Output {
	for len(m.outputs) == 0 {
		if !m.replayOne() {
			return nil
		}
	}
	next := m.outputs[0]
	m.outputs[0], m.outputs = nil, m.outputs[1:]
	return next
}

func (m *Machine) emit(o Output) { m.outputs = append(m.outputs, o) }

func (m *Machine) send(to int, notices ...Notice) {
	for _, n := range notices {
		m.emit(Send{to, n})
	}
}

func (m *Machine) connect(member int) {
	m.emit(Connect{member})
	if err := m.failed[member]; err != nil {
		m.emit(Disconnect{member, err, true})
	}
}

// Receive takes a notice from another member.
func (m *Machine) Receive(from int, n Notice) {
	if m.failed[from] != nil {
		m.receiveFromFailed(from, n)
		return
	}
	if m.Stopped() && n.Kind <= KindAbsent {
		return
	}
	switch n.Kind {
	case KindFailed:
		if n.Flags&mayBeAlive == 0 {
			m.markExited(n.Member)
		}
		m.markFailed(n.Member, n.err())
	case KindBroken:
		m.onBroken(n)
	case KindQuery:
		m.onQuery(n)
	case KindNotBegun:
		m.onNotBegun(n)
	case KindAbsent:
		m.onAbsent(n)
	case KindLeave:
		m.onLeave(from, n)
	case KindLeaveAck:
		m.emit(LeaveAcked{n.Context, from})
	case KindFirstUse:
		m.onFirstUse(from, n)
	case KindShrink:
		m.onShrinkPart(from, n)
	case KindAbstain:
		m.onAgreementNotice(from, n)
	case KindUnreachable:
		m.onUnreachable(n)
	case KindExiting:
		m.Exited(from)
	}
}

// An End says how the endpoint to a member has ended.
type End struct {
	Err       error
	Connected bool // the endpoint had reached the member
	Exited    bool // the way in which it ended proves that the member has exited
}

// Ended takes the end of the endpoint to a member, after all that member's notices.
func (m *Machine) Ended(member int, end End) {
	if m.Stopped() {
		return
	}
	if end.Exited {
		m.Exited(member)
	}
	m.ended[member] = true
	// A member that was never reached may simply have closed.
	if end.Connected && errors.Is(end.Err, endpoint.ErrPeerFailed) {
		m.markFailed(member, end.Err)
	}
	for g := range m.openGroups {
		g.afterLoss()
		g.watchNextSender()
	}
}
