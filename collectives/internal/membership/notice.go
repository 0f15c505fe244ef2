package membership

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
)

// A Notice is what one member tells another. Its binary form, little-endian, is
//
//	1  kind
//	1  flags
//	8  context
//	4  member
//	8  call, origin or type ID, as the kind requires
//	   text, to the end
type Notice struct {
	Kind    Kind
	Flags   uint8  // bit i is set if the notice's error matches errorClasses[i]
	Context uint64 // of a group
	Member  int
	Call    uint64 // the number of a collective
	Origin  uint64 // of a group
	TypeID  uint64 // of an element type
	Text    string
}

// A Kind says what a notice means.
type Kind uint8

// Each member passes these kinds on, to all that it is connected to, when it first gets them.
const (
	KindFailed   Kind = iota + 1 // Member has failed
	KindBroken                   // the group is broken, and Member is the cause
	KindQuery                    // which members of the group have not begun Call?
	KindNotBegun                 // Member has not; Text gives its last call
	KindAbsent                   // Member's Split or Shrink failed, so it lacks the group with Origin
)

// These kinds go from one member to another, and no further.
const (
	KindLeave       Kind = iota + KindAbsent + 1 // the sender has closed the group, and all its messages came before this
	KindLeaveAck                                 // the answer to KindLeave
	KindFirstUse                                 // the sender has begun to use this endpoint for the group
	KindShrink                                   // Text is part of a message of the group's agreement
	KindAbstain                                  // the sender takes no more part in that agreement
	KindTypeName                                 // Text names the element type with TypeID; the machine ignores it
	KindUnreachable                              // the sender cannot reach Member, and so is about to cancel messages in the group
	KindExiting                                  // the sender has aborted its last group
)

const (
	// HeaderLen is the length of a notice with no text.
	HeaderLen = 22
	// MaxLen is the length of the longest notice that a worker can send.
	MaxLen = 1024
)

// ErrMismatch is the error of package collectives with that name.
var ErrMismatch = errors.New("ranks disagree on a collective")

var errorClasses = [...]error{endpoint.ErrPeerFailed, endpoint.ErrPeerClosed, endpoint.ErrAborted, ErrMismatch}

const (
	// mayBeAlive is a flag of KindFailed and KindAbstain: the member may be going on elsewhere.
	mayBeAlive = 1 << len(errorClasses)
	// moreParts is the flag of a KindShrink that is not the last of its message.
	moreParts = 1
)

// withError returns n with the classes and text of err.
func (n Notice) withError(err error) Notice {
	for i, class := range errorClasses {
		if errors.Is(err, class) {
			n.Flags |= 1 << i
		}
	}
	n.Text = err.Error()
	return n
}

// err is the reverse of withError.
func (n Notice) err() error {
	err := errors.New(n.Text)
	for i, class := range errorClasses {
		if n.Flags&(1<<i) != 0 {
			err = fault.As(class, err)
		}
	}
	return err
}

// argument returns the field that the last 8 bytes of the header hold.
func (n *Notice) argument() *uint64 {
	switch n.Kind {
	case KindAbsent, KindFirstUse, KindShrink, KindAbstain:
		return &n.Origin
	case KindTypeName:
		return &n.TypeID
	}
	return &n.Call
}

// Marshal returns the binary form, with as much of the text as fits in MaxLen.
func (n Notice) Marshal() []byte {
	b := append(make([]byte, 0, HeaderLen+len(n.Text)), byte(n.Kind), n.Flags)
	b = binary.LittleEndian.AppendUint64(b, n.Context)
	b = binary.LittleEndian.AppendUint32(b, uint32(n.Member))
	b = binary.LittleEndian.AppendUint64(b, *n.argument())
	return append(b, n.Text[:min(len(n.Text), MaxLen-HeaderLen)]...)
}

// Parse is the reverse of Marshal. It refuses a notice that is cut short or too long, or whose
// member no job can have.
func Parse(b []byte) (n Notice, ok bool) {
	if len(b) < HeaderLen || len(b) > MaxLen || binary.LittleEndian.Uint32(b[10:]) >= MaxMembers {
		return n, false
	}
	n = Notice{
		Kind:    Kind(b[0]),
		Flags:   b[1],
		Context: binary.LittleEndian.Uint64(b[2:]),
		Member:  int(binary.LittleEndian.Uint32(b[10:])),
		Text:    string(b[HeaderLen:]),
	}
	*n.argument() = binary.LittleEndian.Uint64(b[14:])
	if n.Kind != KindShrink {
		n.Text = strings.ToValidUTF8(n.Text, "")
	}
	return n, true
}
