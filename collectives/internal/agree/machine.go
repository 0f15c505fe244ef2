package agree

import "slices"

// An Outcome says how far a machine has got. Only Open ever changes.
type Outcome uint8

// The outcomes.
const (
	Open     Outcome = iota
	Decided          // the value may leave this rank out
	Excluded         // another rank has given this one up
)

// An Envelope is a message to be sent.
type Envelope struct {
	To int
	Message
}

// A Machine is one rank's part in one agreement. It can be copied and compared.
type Machine struct {
	rank, size int
	context    uint64 // to propose; 0 until this rank has joined
	outcome    Outcome
	view       Set
	dead       Set // those in the view that cannot be going on elsewhere
	heard      Set // ranks that have written to this one, and have not been told that they are excluded
	accepted   Proposal
	round      round
}

// A round is what a rank has done in its present view.
type round struct {
	step     Step     // the last that it took
	answered Set      // children that have sent the Report or Accept that is due
	latest   Proposal // among their reports
}

// New returns the machine of one rank among size.
func New(rank, size int) Machine { return Machine{rank: rank, size: size} }

// Outcome says how far the machine has got.
func (m *Machine) Outcome() Outcome { return m.outcome }

// View returns the ranks that are taken to be gone, and those of them that are known to be dead.
func (m *Machine) View() (gone, dead Set) { return m.view, m.dead }

// HasMajority reports whether the ranks that are left are more than half of those not
// known to be dead, or half with the lowest among them. Until then the machine only
// passes views on.
func (m *Machine) HasMajority() bool {
	left, mayBeAlive := m.size-m.view.count(), m.view.count()-m.dead.count()
	return left > mayBeAlive || left == mayBeAlive && !m.view.Has(m.dead.Others(m.size)[0])
}

// Decision returns the message that gives the value, once that is decided.
func (m *Machine) Decision() Message { return Message{Step: Decide, Proposal: m.accepted} }

// Join makes this rank take part, and gives it a context other than 0 to propose.
// Until then the machine only passes views on.
func (m *Machine) Join(context uint64) []Envelope {
	m.context = context
	return m.advance()
}

// MarkGone adds other ranks to the view. Those of them that are not in dead may be alive.
func (m *Machine) MarkGone(gone, dead Set) []Envelope {
	m.growView(gone, dead)
	return m.advance()
}

// Receive takes a message from another rank.
func (m *Machine) Receive(from int, msg Message) []Envelope {
	switch {
	case m.outcome != Open, msg.View.Has(from): // no rank takes itself to be gone
		return nil
	case msg.Step == Decide:
		m.accepted, m.outcome = msg.Proposal, Decided
		return nil
	case m.view.Has(from): // a rank that wakes after it was given up will report the others as gone
		if msg.View.Has(m.rank) {
			return nil
		}
		return []Envelope{m.exclusion(from)}
	case msg.View.Has(m.rank):
		m.outcome = Excluded
		return nil
	}
	m.heard = m.heard.union(SetOf(from))
	m.growView(msg.View, msg.Dead)
	if msg.View != m.view {
		return m.advance()
	}

	r := &m.round
	switch {
	case msg.Step == Report && r.step < Report:
		r.answered, r.latest = r.answered.union(SetOf(from)), later(r.latest, msg.Proposal)
	case msg.Step == Accept && r.step == Propose:
		r.answered = r.answered.union(SetOf(from))
	case msg.Step == Propose && r.step == Report:
		return append(m.propose(msg.Proposal), m.advance()...)
	}
	return m.advance()
}

// Awaited returns the ranks from which a message is due.
func (m *Machine) Awaited() []int {
	parent, children := m.parentAndChildren()
	if m.round.step == Report || m.round.step == Accept {
		return parent
	}
	return slices.DeleteFunc(children, m.round.answered.Has)
}

func (m *Machine) growView(gone, dead Set) {
	if m.outcome != Open {
		return
	}
	if view := m.view.union(gone); view != m.view {
		m.view, m.round = view, round{}
	}
	dead = m.dead.union(dead)
	if dead != m.dead {
		if !m.HasMajority() { // other ranks may have no majority either, so Enter is sent again with the new dead
			m.round.step = 0
		}
		m.dead = dead
	}
}

// advance takes every step for which nothing more is due.
func (m *Machine) advance() (out []Envelope) {
	if m.outcome != Open {
		return nil
	}
	r := &m.round
	parent, children := m.parentAndChildren()
	if r.step < Enter {
		out = append(m.tellExcluded(), m.takeStep(Enter, Proposal{}, slices.Concat(parent, children))...)
	}
	if r.step == Enter && m.context != 0 && m.HasMajority() && len(m.Awaited()) == 0 {
		latest := later(m.accepted, r.latest)
		out = append(out, m.takeStep(Report, latest, parent)...)
		if parent == nil {
			if latest.Ballot == 0 {
				latest.Value = Value{m.view, m.context}
			}
			out = append(out, m.propose(Proposal{m.view.count() + 1, latest.Value})...)
		}
	}
	if r.step == Propose && len(m.Awaited()) == 0 {
		out = append(out, m.takeStep(Accept, Proposal{}, parent)...)
		if parent == nil {
			m.outcome = Decided
		}
	}
	return out
}

// tellExcluded tells the ranks that may be waiting for this one that it has given them
// up. Otherwise ranks with different views could wait for one another in a circle.
func (m *Machine) tellExcluded() (out []Envelope) {
	var kept []int
	for rank := range m.size {
		switch {
		case !m.heard.Has(rank):
		case m.view.Has(rank):
			out = append(out, m.exclusion(rank))
		default:
			kept = append(kept, rank)
		}
	}
	m.heard = SetOf(kept...)
	return out
}

func (m *Machine) exclusion(rank int) Envelope {
	return Envelope{rank, Message{Step: Enter, View: m.view, Dead: m.dead}}
}

// propose accepts a proposal and passes it down.
func (m *Machine) propose(p Proposal) []Envelope {
	_, children := m.parentAndChildren()
	m.accepted, m.round = p, round{}
	return m.takeStep(Propose, p, children)
}

func (m *Machine) takeStep(step Step, p Proposal, to []int) (out []Envelope) {
	m.round.step = step
	for _, rank := range to {
		out = append(out, Envelope{rank, Message{step, m.view, m.dead, p}})
	}
	return out
}

// parentAndChildren returns this rank's parent, which the root lacks, and its children. They
// are a power of two away among the ranks that are left, so the new communicator
// needs the same connections.
func (m *Machine) parentAndChildren() (parent, children []int) {
	left := m.view.Others(m.size)
	i := slices.Index(left, m.rank)
	if i > 0 {
		parent = []int{left[i&(i-1)]}
	}
	for d := 1; i&d == 0 && i+d < len(left); d *= 2 {
		children = append(children, left[i+d])
	}
	return parent, children
}

func later(p, q Proposal) Proposal {
	if q.Ballot > p.Ballot {
		return q
	}
	return p
}
