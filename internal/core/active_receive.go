package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tagwire/tagwire/internal/hashtab"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// maxSpareActive bounds the records of active messages that a worker keeps for reuse.
const maxSpareActive = 4096

// activeIn is a session's state as the receiver of active messages.
type activeIn struct {
	waiting list[activeMessage]           // for their handlers, oldest first
	calls   hashtab.Table[*activeMessage] // waiting or running, and not yet answered or cancelled

	weight   int // of the messages that have come, less what the peer has been told is dequeued
	dequeued int // the part of weight that no longer waits

	running   int           // handlers on goroutines
	exclusive bool          // an inline handler is running or about to, and nothing else may start
	copied    int           // bytes of the inline handlers' replies that have yet to leave
	node      node[Session] // in handlers.starved
}

// An activeMessage has arrived, and its handler has not returned.
type activeMessage struct {
	node    node[activeMessage]
	session *Session
	handler handler
	header  []byte
	size    int
	weight  int
	data    *message // holds the data or its announcement; nil once the handler has asked for it

	call     uint64 // 0 for a notification
	deadline time.Time
	ctx      *callContext // kept with the record; in use while a call's handler runs
	running  bool
	asTask   bool // it runs as a task of the engine
	answered bool // Reply or Fail has been called

	generation uint64 // see Incoming
}

func (sess *Session) onLookup(h tl.Header) error {
	if h.W1 > math.MaxUint16 {
		return fmt.Errorf("the ID %d is out of range", h.W1)
	}
	var found uint64
	if sess.worker.handlers.find(uint16(h.W1)).f != nil {
		found = 1
	}
	sess.tell(wire.Header(wire.Found, 0, h.W1, found), nil)
	return nil
}

func (sess *Session) onActive(h tl.Header, body []byte) error {
	cost := wire.Cost(len(body))
	if cost > sess.credit.given {
		return errNoCredit(len(body))
	}
	header, data, err := wire.Envelope(h.W2).Split(body)
	if err == nil {
		err = sess.checkActive(h.W1, wire.Envelope(h.W2), cost)
	}
	if err != nil {
		return err
	}
	sess.tookEager(len(body), cost)
	m := sess.worker.newMessage(sess, data)
	m.size, m.cost = len(data), cost
	sess.queueActive(h.W1, wire.Envelope(h.W2), header, m)
	sess.considerTopUp()
	return nil
}

func (sess *Session) checkActive(call uint64, e wire.Envelope, weight int) error {
	switch {
	case sess.worker.handlers.find(e.Handler()).f == nil:
		return fmt.Errorf("no lookup has found the handler %d", e.Handler())
	case weight > wire.ActiveWindow-sess.activeIn.weight:
		return errors.New("too many active messages are waiting")
	case call != 0 && sess.activeIn.calls.Get(call, 0) != nil:
		return fmt.Errorf("call %d has not ended", call)
	}
	return nil
}

// queueActive takes an active message that has passed checkActive.
func (sess *Session) queueActive(call uint64, e wire.Envelope, header []byte, data *message) {
	in, hs := &sess.activeIn, &sess.worker.handlers
	m := hs.spare.get()
	if m == nil {
		m = new(activeMessage)
		m.node.item = m
	}
	data.claimed = true
	m.session, m.handler, m.header = sess, hs.find(e.Handler()), append(m.header[:0], header...)
	m.size, m.weight, m.data, m.call = data.size, wire.Weight(len(header), data.size), data, call
	in.weight += m.weight
	in.waiting.push(&m.node)
	hs.unfinished++

	if call != 0 && sess.closing.begun || data.announced && sess.closing.local {
		if data.announced {
			data.refuse()
		}
		if call != 0 {
			sess.refuseCall(call)
		}
		m.drop()
		return
	}
	if call != 0 {
		m.deadline = time.Time{}
		if timeout := e.Timeout(); timeout > 0 {
			m.deadline = time.Now().Add(timeout)
		}
		in.calls.Put(call, 0, m)
	}
	sess.startHandlers()
}

// dequeue takes a message out of the queue, and so out of the peer's window.
func (m *activeMessage) dequeue() {
	in := &m.session.activeIn
	m.node.leave()
	in.dequeued += m.weight
	if in.owesDequeued() {
		m.session.schedule()
	}
}

// owesDequeued reports whether the peer is to be told that there is room in its window. A peer
// that lacks room has more than this much unaccounted for, so it is always told in the end.
func (in *activeIn) owesDequeued() bool { return in.dequeued >= wire.ActiveWindow/4 }

func (sess *Session) sendDequeued() stepResult {
	in := &sess.activeIn
	if sess.closing.gotBye {
		in.dequeued = 0
		return 0
	}
	if !sess.emit(wire.Header(wire.Dequeued, 0, uint64(in.dequeued), 0), nil) {
		return linkFull
	}
	in.weight -= in.dequeued
	in.dequeued = 0
	return progressed
}

// drop ends a message whose handler has not begun.
func (m *activeMessage) drop() {
	m.dequeue()
	m.release()
}

// release ends a message that is neither waiting nor running.
func (m *activeMessage) release() {
	hs := &m.session.worker.handlers
	m.dropData()
	m.closeCall()
	m.generation++
	m.session, m.handler, m.running, m.asTask, m.answered = nil, handler{}, false, false, false
	if len(hs.spare) < maxSpareActive {
		hs.spare = append(hs.spare, m)
	}
	hs.unfinished--
	hs.checkAllDone()
}

// dropData discards the data, unless the handler has asked for it. Its send succeeds.
func (m *activeMessage) dropData() {
	if m.data != nil {
		m.data.discard()
		m.data = nil
	}
}

// closeCall reports whether the caller was still waiting for an answer.
func (m *activeMessage) closeCall() bool {
	calls := &m.session.activeIn.calls
	if m.call == 0 || calls.Get(m.call, 0) != m {
		return false
	}
	calls.Delete(m.call, 0)
	return true
}

// cancel ends a call that nobody waits for any more.
func (m *activeMessage) cancel(cause error) {
	m.closeCall()
	if m.running {
		m.ctx.cancel(cause)
	} else {
		m.drop()
	}
}

var errCallCancelled = fmt.Errorf("the caller has given up: %w", context.Canceled)

func (sess *Session) onCancelCall(h tl.Header) {
	switch m := sess.activeIn.calls.Get(h.W1, 0); {
	case m == nil: // it has been answered
	case h.W2 == 1:
		m.cancel(context.DeadlineExceeded)
	default:
		m.cancel(errCallCancelled)
	}
	sess.startHandlers()
}

// cancelCalls ends the peer's calls once the session takes no more replies.
func (sess *Session) cancelCalls() {
	if sess.activeIn.calls.Len() == 0 {
		return
	}
	// The table's own order is random, and would show in the frames.
	oldestFirst := func(a, b *activeMessage) int { return cmp.Compare(a.call, b.call) }
	for _, m := range slices.SortedFunc(sess.activeIn.calls.All(), oldestFirst) {
		sess.refuseCall(m.call)
		m.cancel(sess.out.refusal)
	}
	sess.startHandlers()
}

// refuseCall tells the peer that a call will not be answered, because this side is closing. The
// close may be waiting for a receive that the peer posts only after the call has returned.
func (sess *Session) refuseCall(number uint64) {
	if !sess.closing.gotBye { // otherwise the peer is closing too, and the call ends with the session
		sess.tell(wire.Header(wire.Fail, 0, number, wire.FailClosing), nil)
	}
}

// dropWaiting drops the messages whose handlers have not begun.
func (sess *Session) dropWaiting() {
	for !sess.activeIn.waiting.empty() {
		sess.activeIn.waiting.first().drop()
	}
}
