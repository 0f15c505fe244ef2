package lanetest

import (
	"cmp"
	"errors"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A completion is a [tl.Completion] that checks a link's calls against the rules.
type completion struct {
	end  *end
	over bool
	err  error
}

func (c *completion) Transferred(err error) {
	switch e := c.end; {
	case !e.polling:
		e.f.t.Error("Transferred was called outside Poll")
	case c.over:
		e.recordViolation(errors.New("Transferred was called twice for one transfer, or for one that had not started"))
	}
	c.over, c.err = true, err
	c.end.transferred++
}

// start has the peer begin to read or write, at the same offset in both buffers.
func (x exposure) start(local mem.Buffer, key []byte, offset, n int) *completion {
	return x.startAt(local, key, offset, offset, n)
}

// startAt has the peer begin a transfer. If it is not pending, the completion is over already.
func (x exposure) startAt(local mem.Buffer, key []byte, localOffset, remoteOffset, n int) *completion {
	c := &completion{end: x.peer}
	key = append([]byte(nil), key...)
	pending, err := x.peer.abilities().Memory.StartTransfer(tl.Transfer{
		Access: x.access, Local: local, Key: key, LocalOffset: localOffset, RemoteOffset: remoteOffset, Len: n,
	}, c)
	switch {
	case !pending:
		c.over, c.err = true, err
	case err != nil:
		x.peer.f.fatalf("StartTransfer reported both a pending transfer and an error: %v", err)
	}
	clear(key)
	return c
}

func (e *end) abilities() tl.Abilities { return tl.AbilitiesOf(e.link) }

// wait returns the result of the transfer, or the error that has ended the link.
func (c *completion) wait() error {
	for !c.over && c.end.ended == nil {
		c.end.advance("the end of a transfer")
	}
	return cmp.Or(c.err, c.end.ended)
}

// stop stops the transfer if it is under way.
func (c *completion) stop() {
	if !c.over {
		c.end.abilities().Memory.StopTransfer(c)
	}
}
