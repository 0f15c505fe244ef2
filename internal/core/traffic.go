package core

import (
	"fmt"

	"github.com/tagwire/tagwire/internal/listing"
)

// Traffic counts messages and the bytes in them. An eager message counts when the link
// takes or delivers it, and an announced one when its transfer has succeeded.
type Traffic struct {
	MessagesSent, BytesSent         uint64
	MessagesReceived, BytesReceived uint64
}

func (t *Traffic) sent(size int) {
	t.MessagesSent++
	t.BytesSent += uint64(size)
}

func (t *Traffic) received(size int) {
	t.MessagesReceived++
	t.BytesReceived += uint64(size)
}

func (t *Traffic) add(u Traffic) {
	t.MessagesSent += u.MessagesSent
	t.BytesSent += u.BytesSent
	t.MessagesReceived += u.MessagesReceived
	t.BytesReceived += u.BytesReceived
}

func (t Traffic) String() string {
	return fmt.Sprintf("sent %s (%s), received %s (%s)",
		listing.Count(t.MessagesSent, "message"), listing.Count(t.BytesSent, "byte"),
		listing.Count(t.MessagesReceived, "message"), listing.Count(t.BytesReceived, "byte"))
}

// Traffic returns the sum over every session that the worker has had.
func (w *Worker) Traffic() Traffic {
	total := w.past
	for _, sess := range w.sessions {
		total.add(sess.traffic)
	}
	return total
}
