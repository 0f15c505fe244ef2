package collectives

import (
	"cmp"
	"context"
	"errors"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

// SendRecv sends and receives at once, so ranks that all call it cannot deadlock.
// The two buffers must not overlap. The status is that of the receive.
func SendRecv[T any](ctx context.Context, c *Comm, data []T, to, sendTag int, buf []T, from, recvTag int) (Status, error) {
	return c.sendRecv(ctx, mem.Of(data), to, sendTag, mem.Of(buf), from, recvTag)
}

func (c *Comm) sendRecv(ctx context.Context, data mem.Buffer, to, sendTag int, buf mem.Buffer, from, recvTag int) (Status, error) {
	if err := c.checkSendRecv(ctx, data, to, sendTag, buf, from, recvTag); err != nil {
		return Status{}, err
	}
	pair := [...]Request{c.IRecv(buf, from, recvTag), c.ISend(data, to, sendTag)}
	first, status, err := WaitAny(ctx, pair[:]...)
	if first < 0 { // ctx has ended, and each Wait will say what was outstanding
		status, err = pair[0].Wait(ctx)
		_, sendErr := pair[1].Wait(ctx)
		return status, cmp.Or(err, sendErr)
	}
	other := pair[1-first]
	wrongMessage := errors.Is(err, endpoint.ErrTruncated) || errors.Is(err, ErrMismatch)
	if err != nil && !wrongMessage || errors.Is(err, endpoint.ErrPeerFailed) {
		c.beforeCancelling(err)
		other.Cancel()
	}
	otherStatus, otherErr := other.Wait(ctx)
	if first != 0 {
		status = otherStatus
	}
	return status, cmp.Or(err, otherErr)
}

// checkSendRecv refuses both halves if either is wrong.
func (c *Comm) checkSendRecv(ctx context.Context, data mem.Buffer, to, sendTag int, buf mem.Buffer, from, recvTag int) error {
	if to != NoRank && from != NoRank && overlap(data, buf) {
		return errors.New("the send and receive buffers of SendRecv overlap")
	}
	return cmp.Or(SendTo(data, to, sendTag).check(ctx, c), RecvFrom(buf, from, recvTag).check(ctx, c))
}
