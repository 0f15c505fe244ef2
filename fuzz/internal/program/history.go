package program

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/worker"
)

// A record follows one operation that has a result. Its times are ticks of the history's
// clock, and zero until the event happens.
type record struct {
	Op
	started, cancelled, ended int
	err                       error
	// match is the send that a receive has taken, or the receive that has taken a send.
	match *record

	buf     buffer
	request endpoint.Request
	claim   *worker.Message // that a probe has yet to receive
	closed  chan error      // takes the result of a call that blocks
	stop    func()          // cancels that call, if it may be cancelled

	reply    buffer    // of a call
	handling *handling // of an active message
	access   *access   // to a region
}

func (r *record) sends() bool    { return r.Kind == Send || r.Kind == SyncSend }
func (r *record) receives() bool { return r.Kind == Recv || r.Kind == Probe || r.Kind == Peek }
func (r *record) pending() bool  { return r.ended == 0 }

// filled reports whether a receive that has ended was given its bytes.
func (r *record) filled() bool { return r.err == nil || errors.Is(r.err, endpoint.ErrTruncated) }

// fits reports whether r is a receive that could take the send s.
func (r *record) fits(s *record) bool {
	return r.receives() && s.sends() && r.At == s.Peer && (r.AnySource || r.Peer == s.At) && (r.Tag^s.Tag)&r.Mask == 0
}

func (r *record) String() string {
	text := fmt.Sprintf("#%d (%v)", r.started, r.Op)
	if r.cancelled != 0 {
		text += fmt.Sprintf(", cancelled at %d", r.cancelled)
	}
	if r.match != nil {
		text += fmt.Sprintf(", matched with #%d", r.match.started)
	}
	if r.pending() {
		return text + ", pending"
	}
	return text + fmt.Sprintf(", ended at %d with %v", r.ended, r.err)
}

const maxWorkers = 4

// A relation says, of two workers, whether the first has done something to the second.
type relation [maxWorkers][maxWorkers]bool

func (r *relation) either(a, b int) bool { return r[a][b] || r[b][a] }

// A history is what a program has done and seen so far.
type history struct {
	clock   int
	records []*record // in the order started

	closed, aborted relation
	confirmed       relation // Close has returned nil
	cut             func(a, b int) bool
	leaving         [maxWorkers]bool // the worker's Close has begun

	evictionsFail bool     // the lane may refuse to evict a key
	mayAbort      relation // it has closed a region on such a lane
	regions       [maxWorkers][regionsEach]*region
}

func (h *history) tick() int {
	h.clock++
	return h.clock
}

func (h *history) begin(op Op) *record {
	r := &record{Op: op, started: h.tick()}
	h.records = append(h.records, r)
	return r
}

func (h *history) any(chosen func(*record) bool) bool { return slices.ContainsFunc(h.records, chosen) }

// sent returns the send of the given size from one worker to another, or nil.
func (h *history) sent(from, to, size int) *record {
	for _, s := range h.records {
		if s.sends() && s.At == from && s.Peer == to && s.Size == size {
			return s
		}
	}
	return nil
}

// broken reports whether the connection between two workers may have lost messages.
func (h *history) broken(a, b int) bool {
	return h.aborted.either(a, b) || h.mayAbort.either(a, b) || h.cut(a, b)
}
