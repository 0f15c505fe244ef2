package core

import (
	"slices"

	"github.com/tagwire/tagwire/internal/wire"
)

const (
	// sizeClasses is one more than the size class of the longest eager message.
	sizeClasses = 19
	// One part in spareShare of the limit is set aside for records that are kept
	// for reuse, and at least minSpare bytes.
	spareShare = 16
	minSpare   = 64 << 10
)

// A budget bounds the memory of unmatched eager messages. Every byte of it is
// free, given to a peer as credit, or held by a message.
type budget struct {
	total, free int
	// refused has the sessions whose peers were refused credit, and so announce every message.
	refused []*Session

	spare     [sizeClasses]spares[message]
	spareRoom int
}

func newBudget(limit int) budget {
	total := limit - limit/spareShare
	return budget{total: total, free: total, spareRoom: max(limit-total, minSpare)}
}

// newMessage returns a record that holds a copy of data.
func (w *Worker) newMessage(sess *Session, data []byte) *message {
	class := wire.SizeClass(len(data))
	m := w.budget.spare[class].get()
	if m != nil {
		w.budget.spareRoom += wire.Cost(len(data))
	} else {
		m = &message{data: make([]byte, 0, 1<<class)}
	}
	sess.in.records++
	m.session, m.data = sess, append(m.data, data...)
	return m
}

// release takes back a message to which no queue or table refers.
func (w *Worker) release(m *message) {
	m.session.in.records--
	b := &w.budget
	cost, held := wire.Cost(len(m.data)), m.cost
	if class := wire.SizeClass(len(m.data)); cost <= b.spareRoom {
		*m = message{data: m.data[:0], entry: m.entry, node: m.node, generation: m.generation}
		b.spare[class] = append(b.spare[class], m)
		b.spareRoom -= cost
	}
	b.refund(held)
}

// refund frees n bytes.
func (b *budget) refund(n int) {
	b.free += n
	if len(b.refused) > 0 && n > 0 {
		b.notifyRefused()
	}
}

// refuse notes that a request for credit was refused. The list drops sessions that have ended
// before it grows, since peers may come and go while the budget stays spent.
func (b *budget) refuse(sess *Session) {
	if len(b.refused) > 2*len(sess.worker.sessions) {
		b.refused = slices.DeleteFunc(b.refused, func(sess *Session) bool { return sess.ended != nil })
	}
	sess.credit.refused, b.refused = true, append(b.refused, sess)
}

// notifyRefused tells the refused sessions to ask again, once there is enough to share.
func (b *budget) notifyRefused() {
	if b.free < b.total/8 {
		return
	}
	for _, sess := range b.refused {
		sess.credit.refused = false
		sess.offer(0)
	}
	clear(b.refused)
	b.refused = b.refused[:0]
}
