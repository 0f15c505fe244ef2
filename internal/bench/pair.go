package bench

import (
	"context"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// The tags of the steps between two ranks. Those of deep, halo and chat count from 0.
const (
	tagData = iota
	tagReply
	tagListen
)

// pingPong sends from one buffer and receives into another.
func pingPong(ctx context.Context, t *trial) error {
	if t.gpu != nil {
		return roundTripOnGPU(ctx, t, t.outgoing(0, t.size))
	}
	return roundTrip(ctx, t, t.out, t.in, tagData)
}

// echo sends back what it has just received, so that no payload is in the
// reader's cache already.
func echo(ctx context.Context, t *trial) error {
	if t.gpu != nil {
		return roundTripOnGPU(ctx, t, t.incoming(0, t.size))
	}
	return roundTrip(ctx, t, t.in, t.in, tagData)
}

func roundTrip(ctx context.Context, t *trial, out, in []byte, tag int) error {
	if t.rank == 0 {
		if err := collectives.Send(ctx, t.comm, out, 1, tag); err != nil {
			return err
		}
		_, err := collectives.Recv(ctx, t.comm, in, 1, tag)
		return err
	}
	if _, err := collectives.Recv(ctx, t.comm, in, 0, tag); err != nil {
		return err
	}
	return collectives.Send(ctx, t.comm, out, 0, tag)
}

// roundTripOnGPU is roundTrip in the calls that take a Buffer.
func roundTripOnGPU(ctx context.Context, t *trial, data mem.Buffer) error {
	if t.rank == 0 {
		if err := wait(ctx, t.comm.ISend(data, 1, tagData)); err != nil {
			return err
		}
		return wait(ctx, t.comm.IRecv(t.incoming(0, t.size), 1, tagData))
	}
	if err := wait(ctx, t.comm.IRecv(t.incoming(0, t.size), 0, tagData)); err != nil {
		return err
	}
	return wait(ctx, t.comm.ISend(data, 0, tagData))
}

// window is the number of messages that stream keeps in flight.
func window(size int) int {
	if size > 4<<20 {
		return 2
	}
	return 64
}

// stream moves a window of messages from rank 0 to rank 1, and an empty reply back.
func stream(ctx context.Context, t *trial) error {
	reqs := t.requests(window(t.size))
	for i := range reqs { // a program makes a Buffer for each message, so that is timed too
		switch {
		case t.gpu != nil && t.rank == 0:
			reqs[i] = t.comm.ISend(t.gpu.out.first(t.size), 1, tagData)
		case t.gpu != nil:
			reqs[i] = t.comm.IRecv(t.gpu.in.first(t.size), 0, tagData)
		case t.rank == 0:
			reqs[i] = t.comm.ISend(mem.Of(t.out), 1, tagData)
		default:
			reqs[i] = t.comm.IRecv(mem.Of(t.in), 0, tagData)
		}
	}
	if err := collectives.WaitAll(ctx, reqs...); err != nil {
		return err
	}
	if t.rank == 0 {
		_, err := collectives.Recv(ctx, t.comm, t.in[:0], 1, tagReply)
		return err
	}
	return collectives.Send(ctx, t.comm, t.out[:0], 0, tagReply)
}

// deep has rank 1 post a receive from any source for each byte, each with its
// own tag. Rank 0 matches them last first, the worst order for a list.
func deep(ctx context.Context, t *trial) error {
	if t.rank == 0 {
		err := t.comm.Barrier(ctx)
		for i := t.size - 1; i >= 0 && err == nil; i-- {
			if t.gpu != nil {
				err = wait(ctx, t.comm.ISend(t.outgoing(i, i+1), 1, i))
			} else {
				err = collectives.Send(ctx, t.comm, t.out[i:i+1], 1, i)
			}
		}
		return err
	}
	reqs := t.requests(t.size)
	for i := range reqs {
		reqs[i] = t.comm.IRecv(t.incoming(i, i+1), collectives.AnySource, i)
	}
	if err := t.comm.Barrier(ctx); err != nil {
		return err
	}
	return collectives.WaitAll(ctx, reqs...)
}

// verifyExchange checks that each rank holds the other's data.
func verifyExchange(t *trial) error { return verify(t.in, 1-t.rank) }

// verifyOneWay checks that rank 1 holds rank 0's data.
func verifyOneWay(t *trial) error {
	if t.rank == 0 {
		return nil
	}
	return verify(t.in, 0)
}

// primeEcho gives rank 0 something to send.
func primeEcho(t *trial) {
	if t.rank == 0 {
		copy(t.in, t.out)
	}
}

// verifyEcho checks that both ranks hold rank 0's data.
func verifyEcho(t *trial) error { return verify(t.in, 0) }
