package program

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
)

// An example is a history in which two receives have taken two sends, in order.
type example struct {
	history
	s, r [2]*record
}

func newExample() *example {
	e := &example{history: history{cut: func(int, int) bool { return false }}}
	for i := range e.s {
		e.s[i] = e.begin(Op{Kind: Send, At: 1, Size: 8 + i})
	}
	for i := range e.r {
		e.r[i] = e.begin(Op{Kind: Recv, Peer: 1, Mask: 1, Size: 16})
		e.match(i, i)
	}
	for _, r := range e.records {
		r.ended = e.tick()
	}
	return e
}

func (e *example) match(r, s int) { e.r[r].match, e.s[s].match = e.s[s], e.r[r] }

func (e *example) cancel(r int) {
	e.r[r].match, e.r[r].err, e.r[r].cancelled = nil, context.Canceled, e.tick()
}

func TestTheModelRefusesWrongHistories(t *testing.T) {
	require.NoError(t, newExample().check())
	for _, c := range []struct {
		name, want string
		repoison   func(*example)
	}{
		{"swapped", "its message overtook", func(e *example) { e.match(0, 1); e.match(1, 0) }},
		{"message passed over", "its message overtook", func(e *example) { e.match(0, 1); e.s[0].match = nil; e.cancel(1) }},
		{"receive passed over", "it overtook", func(e *example) { e.match(1, 0); e.s[1].match = nil; e.cancel(0) }},
		{"wrong tag", "does not fit", func(e *example) { e.r[1].Tag = 1 }},
		{"silent truncation", "has 8 bytes", func(e *example) { e.r[0].Size = 7 }},
		{"false truncation", "has 8 bytes", func(e *example) { e.r[0].err = endpoint.ErrTruncated }},
		{"early synchronous send", "before a receive", func(e *example) { e.s[0].Kind, e.s[0].ended = SyncSend, 2 }},
		{"failed send", "nothing that happened", func(e *example) { e.s[0].err = endpoint.ErrPeerFailed }},
		{"failed receive", "nothing that happened", func(e *example) { e.r[0].err = endpoint.ErrAborted }},
		{"failed close", "nothing that happened", func(e *example) { e.begin(Op{Kind: Close, At: 1}).err = endpoint.ErrAborted }},
		{"any source failed", "stay posted", func(e *example) {
			e.aborted[1][0] = true
			e.s[1].match, e.r[1].match, e.r[1].AnySource, e.r[1].err = nil, nil, true, endpoint.ErrPeerFailed
		}},
	} {
		e := newExample()
		c.repoison(e)
		assert.ErrorContains(t, e.check(), c.want, c.name)
	}
}
