package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// The steps in this file do what programs do around their messages.

const (
	faces        = 6  // of halo
	columnStride = 8  // floats from one element of column to the next
	chatters     = 64 // goroutines on each side of chat
	cacheLine    = 64
)

// whileListening calls run while a receive from any source stays posted, and then
// checks that the receive gets the message that is meant for it.
func whileListening(ctx context.Context, t *trial, run func() error) error {
	out, in := make([]byte, 8), make([]byte, 8)
	fill(out, t.rank)
	posted := t.comm.IRecv(mem.Of(in), collectives.AnySource, tagListen)
	if err := run(); err != nil {
		return err
	}
	if err := collectives.WaitAll(ctx, posted, t.comm.ISend(mem.Of(out), 1-t.rank, tagListen)); err != nil {
		return err
	}
	return verify(in, 1-t.rank)
}

// fresh is a ping-pong in which the sender writes the bytes first, and the receiver reads them.
func fresh(ctx context.Context, t *trial) error {
	first, second := writeAndSend, receiveAndRead
	if t.rank == 1 {
		first, second = second, first
	}
	if err := first(ctx, t); err != nil {
		return err
	}
	return second(ctx, t)
}

func writeAndSend(ctx context.Context, t *trial) error {
	if t.checking {
		fill(t.out, t.rank)
	} else {
		clear(t.out) // the quickest way to write every byte
	}
	return collectives.Send(ctx, t.comm, t.out, 1-t.rank, tagData)
}

func receiveAndRead(ctx context.Context, t *trial) error {
	if _, err := collectives.Recv(ctx, t.comm, t.in, 1-t.rank, tagData); err != nil {
		return err
	}
	if bytes.IndexByte(t.in, 0xff) >= 0 { // the quickest way to read every byte
		return errors.New("received the byte 0xff, which nobody sent")
	}
	return nil
}

// halo exchanges six faces at once. Each is sent with the tag of the opposite face,
// so they arrive in another order than their receives were posted in.
func halo(ctx context.Context, t *trial) error {
	reqs, n, peer := t.requests(2*faces), t.size/faces, 1-t.rank
	for face := range faces {
		reqs[face] = t.comm.IRecv(mem.Of(t.in[face*n:][:n]), peer, face)
	}
	for face := range faces {
		reqs[faces+face] = t.comm.ISend(mem.Of(t.out[face*n:][:n]), peer, face^1)
	}
	return collectives.WaitAll(ctx, reqs...)
}

func verifyHalo(t *trial) error {
	n := t.size / faces
	return verifyPlaces(t.in, 1-t.rank, func(i int) (int, bool) {
		if i >= faces*n {
			return 0, false
		}
		return ((i/n)^1)*n + i%n, true
	})
}

// column exchanges one column of a row-major matrix of floats.
func column(ctx context.Context, t *trial) error {
	reqs, rows, peer := t.requests(2), len(t.terms)/columnStride, 1-t.rank
	reqs[0] = t.comm.IRecv(mem.Strided(t.sums, rows, 1, columnStride), peer, tagData)
	reqs[1] = t.comm.ISend(mem.Strided(t.terms, rows, 1, columnStride), peer, tagData)
	return collectives.WaitAll(ctx, reqs...)
}

func verifyColumn(t *trial) error {
	rows := len(t.sums) / columnStride
	return verifyPlaces(t.sums, 1-t.rank, func(i int) (int, bool) {
		return i, i%columnStride == 0 && i/columnStride < rows
	})
}

// chatStride is the distance between the buffers of chat's goroutines. No two share a cache line.
func chatStride(size int) int { return (size + cacheLine - 1) / cacheLine * cacheLine }

// chat runs a number of blocking ping-pongs on each of many goroutines, each with its own tag.
func chat(ctx context.Context, t *trial, steps int) error {
	var goroutines sync.WaitGroup
	var errs [chatters]error
	for tag := range chatters {
		goroutines.Go(func() {
			offset := tag * chatStride(t.size)
			out, in := t.out[offset:][:t.size], t.in[offset:][:t.size]
			for range steps {
				if err := roundTrip(ctx, t, out, in, tag); err != nil {
					errs[tag] = fmt.Errorf("goroutine %d: %w", tag, err)
					t.comm.Abort(errs[tag]) // or its partner would wait for ever
					return
				}
			}
		})
	}
	goroutines.Wait()
	return cmp.Or(errs[:]...)
}

func chatOnce(ctx context.Context, t *trial) error { return chat(ctx, t, 1) }

func verifyChat(t *trial) error {
	return verifyPlaces(t.in, 1-t.rank, func(i int) (int, bool) { return i, i%chatStride(t.size) < t.size })
}
