package collectives

import (
	"context"
	"fmt"
	"sync"

	"github.com/tagwire/tagwire/tl/mem"
)

// A Transfer is one send or receive of a batch.
type Transfer struct {
	buf       mem.Buffer
	peer, tag int
	receives  bool
}

// SendTo returns a transfer that sends data to a rank.
func SendTo(data mem.Buffer, to, tag int) Transfer { return Transfer{buf: data, peer: to, tag: tag} }

// RecvFrom returns a transfer that receives into buf from a rank.
func RecvFrom(buf mem.Buffer, from, tag int) Transfer {
	return Transfer{buf: buf, peer: from, tag: tag, receives: true}
}

var batches = sync.Pool{New: func() any { return new([]Request) }}

// BatchSendRecv carries out sends and receives all at once, so their order cannot
// cause a deadlock. Those between one pair of ranks with one tag pair up in the
// order given. It is not a collective: they match any others. If one is invalid
// none is begun, and if one fails the rest are cancelled.
func BatchSendRecv(ctx context.Context, c *Comm, transfers ...Transfer) error {
	for i, t := range transfers {
		if err := t.check(ctx, c); err != nil {
			return fmt.Errorf("transfer %d of the batch: %w", i, err)
		}
	}
	reqs := batches.Get().(*[]Request)
	defer func() {
		clear(*reqs)
		*reqs = (*reqs)[:0]
		batches.Put(reqs)
	}()
	for _, t := range transfers { // receives first, so that fewer messages come unexpected
		if t.receives {
			*reqs = append(*reqs, c.IRecv(t.buf, t.peer, t.tag))
		}
	}
	for _, t := range transfers {
		if !t.receives {
			*reqs = append(*reqs, c.ISend(t.buf, t.peer, t.tag))
		}
	}
	return WaitAll(ctx, *reqs...)
}

// check says what is wrong with a transfer, without beginning it.
func (t Transfer) check(ctx context.Context, c *Comm) (err error) {
	switch {
	case t.receives && !c.canRecv(t.peer, t.tag):
		_, err = c.IRecv(t.buf, t.peer, t.tag).Wait(ctx)
	case !t.receives && !c.canSend(t.peer, t.tag):
		_, err = c.ISend(t.buf, t.peer, t.tag).Wait(ctx)
	default:
		err = t.buf.Err()
	}
	return err
}
