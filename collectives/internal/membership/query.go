package membership

import "slices"

// A collective that runs out of time may be waiting for a rank that is itself only waiting.
// So before it fails it asks all ranks which of them have not begun it, and names those.

const (
	// ShrinkCall stands for Shrink in a query, and so does every number above it.
	ShrinkCall = 1 << 63
	// maxAnswers bounds the answers to a query that each member passes on.
	maxAnswers = 8
)

// A topic is a group's collectives, or its Shrink.
type topic struct {
	context uint64
	shrink  bool
}

func topicOf(context, call uint64) topic { return topic{context, call >= ShrinkCall} }

// A query is the latest question about a topic, with the answers so far.
type query struct {
	call    uint64
	answers []Answer
}

// An Answer names a member that has not begun a call, and describes its last one.
type Answer struct {
	Member   int
	LastCall string
}

// Query asks which ranks have not begun a call.
func (g *Group) Query(call uint64) {
	g.m.onQuery(Notice{Kind: KindQuery, Context: g.Context, Call: call})
}

// NotBegun is this rank's answer to [Queried].
func (g *Group) NotBegun(call uint64, lastCall string) {
	g.m.onNotBegun(Notice{Kind: KindNotBegun, Context: g.Context, Member: g.m.self, Call: call, Text: lastCall})
}

// Answers returns the answers that have come so far to a query about a call, or about a later one.
func (g *Group) Answers(call uint64) []Answer {
	if q := g.m.queries[topicOf(g.Context, call)]; q != nil && q.call >= call {
		return q.answers
	}
	return nil
}

// renewShrinkQuery follows this rank's call of Shrink. An agreement goes on after a rank has run
// out of time, so the answers that were given to that rank are now out of date.
func (g *Group) renewShrinkQuery() {
	if q := g.m.queries[topicOf(g.Context, ShrinkCall)]; q != nil {
		g.Query(q.call + 1)
	}
}

func (m *Machine) onQuery(n Notice) {
	about := topicOf(n.Context, n.Call)
	old := m.queries[about]
	if old != nil && old.call >= n.Call || old == nil && len(m.queries) >= maxRemembered {
		return
	}
	m.queries[about] = &query{call: n.Call}
	m.emit(Broadcast{n})
	if g := m.groups[n.Context]; g != nil {
		m.emit(Queried{g, n.Call})
	}
}

func (m *Machine) onNotBegun(n Notice) {
	q := m.queries[topicOf(n.Context, n.Call)]
	if q == nil || q.call != n.Call || len(q.answers) == maxAnswers ||
		slices.ContainsFunc(q.answers, func(a Answer) bool { return a.Member == n.Member }) {
		return
	}
	q.answers = append(q.answers, Answer{n.Member, n.Text})
	m.emit(Broadcast{n})
	if g := m.groups[n.Context]; g != nil && len(q.answers) == 1 && n.Call < ShrinkCall {
		m.emit(Answered{g})
	}
}
