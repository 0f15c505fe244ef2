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
	Context uint32 // of the new communicator
}

// A Proposal is a value that the root of some view has put forward.
type Proposal struct {
	Ballot int // one more than the number of ranks gone in that view; 0 if there is no proposal
	Value
}

// A Message goes from one rank to another. Its binary form, little-endian, is
//
//	1  step
//	1  1 if in doubt, else 0
//	4  the proposal's ballot
//	4  its context
//	4  the length of the view
//	   the view
//	   the ranks that the proposal leaves out, to the end
type Message struct {
	Step     Step
	Doubt    bool
	View     Set
	Proposal Proposal
}

const messageFixed = 14

// MaxLen returns the length of the longest message among size ranks.
func MaxLen(size int) int { return messageFixed + 2*((size+7)/8) }

// Marshal returns the binary form.
func (m Message) Marshal() []byte {
	b := []byte{byte(m.Step), 0}
	if m.Doubt {
		b[1] = 1
	}
	for _, word := range []uint32{uint32(m.Proposal.Ballot), m.Proposal.Context, uint32(len(m.View))} {
		b = binary.LittleEndian.AppendUint32(b, word)
	}
	return append(append(b, m.View...), m.Proposal.Gone...)
}

// Parse is the reverse of Marshal, for a message among size ranks.
func Parse(b []byte, size int) (m Message, ok bool) {
	if len(b) < messageFixed {
		return m, false
	}
	word := binary.LittleEndian.Uint32
	step, ballot, split, sets := Step(b[0]), word(b[2:]), word(b[10:]), Set(b[messageFixed:])
	if step < Enter || step > Decide || b[1] > 1 || ballot > uint32(size) || uint64(split) > uint64(len(sets)) {
		return m, false
	}
	m = Message{step, b[1] == 1, sets[:split], Proposal{int(ballot), Value{sets[split:], word(b[6:])}}}
	return m, m.View.valid(size) && m.Proposal.Gone.valid(size)
}
