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
	// starved has the connections that were told to announce everything.
	starved []*Session

	spare     [sizeClasses]spares[message]
	spareRoom int
}

func newBudget(limit int) budget {
	total := limit - limit/spareShare
	return budget{total: total, free: total, spareRoom: max(limit-total, minSpare)}
}

// newMessage returns a record that holds a copy of data.
func (h *Worker) newMessage(c *Session, data []byte) *message {
	class := wire.SizeClass(len(data))
	m := h.budget.spare[class].get()
	if m != nil {
		h.budget.spareRoom += wire.Cost(len(data))
	} else {
		m = &message{data: make([]byte, 0, 1<<class)}
	}
	m.session, m.data = c, append(m.data, data...)
	return m
}

// release takes back a message to which no queue or table refers.
func (h *Worker) release(m *message) {
	b := &h.budget
	cost, held := wire.Cost(len(m.data)), m.cost
	if class := wire.SizeClass(len(m.data)); cost <= b.spareRoom {
		*m = message{data: m.data[:0], entry: m.entry, generation: m.generation}
		b.spare[class] = append(b.spare[class], m)
		b.spareRoom -= cost
	}
	b.refund(held)
}

// refund frees n bytes.
func (b *budget) refund(n int) {
	if b.free += n; len(b.starved) > 0 && n > 0 {
		b.feedStarved()
	}
}

// starve notes that c was turned down. The list drops connections that have ended
// before it grows, since peers may come and go while the budget stays spent.
func (b *budget) starve(c *Session) {
	if len(b.starved) > 2*len(c.worker.sessions) {
		b.starved = slices.DeleteFunc(b.starved, func(c *Session) bool { return c.ended != nil })
	}
	c.credit.starved, b.starved = true, append(b.starved, c)
}

// feedStarved invites the starved to ask again, once there is enough to share.
func (b *budget) feedStarved() {
	if b.free < b.total/8 {
		return
	}
	for _, c := range b.starved {
		c.credit.starved = false
		c.offer(0)
	}
	clear(b.starved)
	b.starved = b.starved[:0]
}
