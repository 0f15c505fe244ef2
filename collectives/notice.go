package collectives

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/worker"
)

// A notice is news that spreads to every rank: each passes it on, over all its
// connections, when it first hears it. Its binary form, little-endian, is
//
//	1  kind
//	1  class
//	8  the communicator's context
//	4  rank, of the job
//	8  call
//	   text, to the end
type notice struct {
	kind  noticeKind
	class uint8  // bit i is set if the error matches errorClasses[i]
	comm  uint64 // its context
	rank  uint32
	call  uint64 // the number of a collective, or an origin
	text  string
}

type noticeKind uint8

const (
	died    noticeKind = iota + 1 // rank has failed
	broke                         // comm is broken, and rank is the cause
	inquiry                       // who has not begun call on comm?
	lagging                       // rank has not; text gives its last
	absent                        // rank's Split failed, so it lacks the communicator whose origin is call

	// These go from one rank to another, and no further.
	farewell // the sender has closed comm, and all its messages came before this
	farewellHeard
	greeting    // the sender has begun to use this connection for comm, whose origin is call
	shrink      // text is part of a message of the agreement on comm, whose origin is call
	abstain     // the sender takes no more part in that agreement
	typeName    // text is the name of the element type whose ID is call
	unreachable // the sender cannot reach rank, and is about to cancel messages on comm for that
	exiting     // the sender has aborted its last communicator
)

const noticeFixed = 22

var errorClasses = [...]error{endpoint.ErrPeerFailed, endpoint.ErrPeerClosed, endpoint.ErrAborted, ErrMismatch}

// mayBeAlive is set in the class of died and abstain if the rank may be going on elsewhere.
const mayBeAlive = 1 << len(errorClasses)

// withError returns n with the class and text of err.
func (n notice) withError(err error) notice {
	for i, class := range errorClasses {
		if errors.Is(err, class) {
			n.class |= 1 << i
		}
	}
	n.text = err.Error()
	return n
}

// err is the reverse of withError.
func (n notice) err() error {
	err := errors.New(n.text)
	for i, class := range errorClasses {
		if n.class&(1<<i) != 0 {
			err = fault.As(class, err)
		}
	}
	return err
}

func (n notice) marshal() []byte {
	b := append(make([]byte, 0, noticeFixed+len(n.text)), byte(n.kind), n.class)
	b = binary.LittleEndian.AppendUint64(b, n.comm)
	b = binary.LittleEndian.AppendUint32(b, n.rank)
	return append(binary.LittleEndian.AppendUint64(b, n.call), n.text[:min(len(n.text), worker.MaxNotice-noticeFixed)]...)
}

func parseNotice(b []byte) (n notice, ok bool) {
	if len(b) < noticeFixed {
		return n, false
	}
	n = notice{
		kind:  noticeKind(b[0]),
		class: b[1],
		comm:  binary.LittleEndian.Uint64(b[2:]),
		rank:  binary.LittleEndian.Uint32(b[10:]),
		call:  binary.LittleEndian.Uint64(b[14:]),
		text:  string(b[noticeFixed:]),
	}
	if n.kind != shrink {
		n.text = strings.ToValidUTF8(n.text, "")
	}
	return n, true
}

// spread sends n to every rank that this one is connected to.
func (j *job) spread(n notice) {
	body := n.marshal()
	for _, conn := range j.worker.Endpoints() {
		if conn.Peer() != j.members[j.rank].id {
			_ = j.notices.Notify(conn, body) // the arguments are valid
		}
	}
}

func (j *job) notify(to *endpoint.Endpoint, n notice) { j.notices.Notify(to, n.marshal()) }
