package agree

import "encoding/binary"

// A Step says what a message is for.
type Step uint8

// The steps, in the order that a rank takes them.
const (
	Enter Step = iota + 1
	Report
	Propose
	Accept
	Decide
)

// A Value is what ranks agree on.
type Value struct {
	Gone    Set    // the ranks that are left out
	Context uint64 // of the new communicator
}

// A Proposal is a value that the root of some view has put forward.
type Proposal struct {
	Ballot int // one more than the number of ranks gone in that view; 0 if there is no proposal
	Value
}

// A Message goes from one rank to another. Its binary form, little-endian, is
//
//	1  step
//	4  the proposal's ballot
//	4  the length of the view
//	4  the length of the set of the dead
//	8  the proposal's context
//	   the view
//	   the dead
//	   the ranks that the proposal leaves out, to the end
type Message struct {
	Step     Step
	View     Set
	Dead     Set // part of View
	Proposal Proposal
}

const messageFixed = 21

// MaxLen returns the length of the longest message among size ranks.
func MaxLen(size int) int { return messageFixed + 3*((size+7)/8) }

// Marshal returns the binary form.
func (m Message) Marshal() []byte {
	b := []byte{byte(m.Step)}
	for _, word := range []uint32{uint32(m.Proposal.Ballot), uint32(len(m.View)), uint32(len(m.Dead))} {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	b = binary.LittleEndian.AppendUint64(b, m.Proposal.Context)
	return append(b, m.View+m.Dead+m.Proposal.Gone...)
}

// Parse is the reverse of Marshal, for a message among size ranks.
func Parse(b []byte, size int) (m Message, ok bool) {
	if len(b) < messageFixed {
		return m, false
	}
	word := binary.LittleEndian.Uint32
	step, ballot, viewLen, deadLen, sets := Step(b[0]), word(b[1:]), word(b[5:]), word(b[9:]), Set(b[messageFixed:])
	if step < Enter || step > Decide || ballot > uint32(size) || uint64(viewLen)+uint64(deadLen) > uint64(len(sets)) {
		return m, false
	}
	view, rest := sets[:viewLen], sets[viewLen:]
	m = Message{step, view, rest[:deadLen], Proposal{int(ballot), Value{rest[deadLen:], binary.LittleEndian.Uint64(b[13:])}}}
	return m, view.valid(size) && m.Dead.valid(size) && view.union(m.Dead) == view && m.Proposal.Gone.valid(size)
}
