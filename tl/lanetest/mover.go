package lanetest

import (
	"cmp"
	"errors"

	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A completion is a [tl.Completion] that holds a link to the rules.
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
		e.note(errors.New("Transferred was called twice for one transfer, or for one that had not started"))
	}
	c.over, c.err = true, err
	c.end.transferred++
}

// start has the peer, which is a Mover, begin to read or write. If it refuses, the
// completion is over already.
func (x exposure) start(local mem.Buffer, key []byte, offset, n int) *completion {
	link := x.peer.link.(tl.Mover)
	start := link.StartRead
	if x.access == tl.WriteAccess {
		start = link.StartWrite
	}
	c := &completion{end: x.peer}
	key = append([]byte(nil), key...)
	if err := start(local, key, offset, n, c); err != nil {
		c.over, c.err = true, err
	}
	clear(key)
	return c
}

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
		c.end.link.(tl.Mover).Stop(c)
	}
}
