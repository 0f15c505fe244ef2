package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A region holds a counter and then the trial's receive buffer. A short buffer shares the
// counter's cache line, and a long one starts on a line of its own.
const (
	counterOffset = 0
	counterSize   = 8
)

// oneSided is what a test of remote memory adds to a trial.
type oneSided struct {
	exposed    []byte
	dataOffset int
	region     *worker.Region
	remote     *endpoint.Remote
	steps      uint64 // that have raised a counter
}

// openRegions moves the receive buffer into a region, and opens the other rank's.
func openRegions(ctx context.Context, t *trial) (tearDown func() error, err error) {
	o := &t.oneSided
	o.dataOffset = counterSize
	if t.size > cacheLine-counterSize {
		o.dataOffset = cacheLine
	}
	exposed, err := alloc[byte](t.memory, max(o.dataOffset+t.size, cacheLine))
	if err != nil {
		return nil, err
	}
	err = free(t.memory, t.in)
	o.exposed, t.in = exposed, exposed[o.dataOffset:][:t.size]
	copy(t.in, t.out)
	if err == nil {
		o.region, err = t.comm.Worker().Expose(mem.Of(exposed), worker.ReadWrite)
	}
	if err == nil {
		o.remote, err = openOther(ctx, t, o.region.Key())
	}
	return func() error { return errors.Join(o.remote.Close(ctx), o.region.Close(ctx)) }, err
}

func openOther(ctx context.Context, t *trial, mine endpoint.Key) (*endpoint.Remote, error) {
	keys := make([]endpoint.Key, 2)
	if err := collectives.AllGather(ctx, t.comm, keys, []endpoint.Key{mine}); err != nil {
		return nil, err
	}
	other, err := t.comm.Endpoint(1 - t.rank)
	if err != nil {
		return nil, err
	}
	return other.Open(ctx, keys[1-t.rank])
}

// putPingPong has each rank watch its own counter for the other's put.
func putPingPong(ctx context.Context, t *trial) error {
	o := &t.oneSided
	o.steps++
	if t.rank == 1 {
		if _, err := o.region.Wait(ctx, counterOffset, o.steps); err != nil {
			return err
		}
	}
	if err := o.remote.PutSignal(ctx, o.dataOffset, t.out, counterOffset); err != nil || t.rank == 1 {
		return err
	}
	_, err := o.region.Wait(ctx, counterOffset, o.steps)
	return err
}

// get has rank 0 read the receive buffer of rank 1, which takes no part.
func get(ctx context.Context, t *trial) error {
	if t.rank == 1 {
		return nil
	}
	return t.oneSided.remote.Get(ctx, t.oneSided.dataOffset, t.in)
}

// primeGet gives rank 1 something to be read.
func primeGet(t *trial) {
	if t.rank == 1 {
		copy(t.in, t.out)
	}
}

// verifyGet checks that both ranks hold rank 1's data.
func verifyGet(t *trial) error { return verify(t.in, 1) }

func fetchAdd(ctx context.Context, t *trial) error {
	o := &t.oneSided
	o.steps++
	if t.rank == 1 {
		return nil
	}
	old, err := o.remote.FetchAdd(ctx, counterOffset, 1)
	if err == nil && t.checking && old != o.steps-1 {
		return fmt.Errorf("it fetched %d after %d additions", old, o.steps-1)
	}
	return err
}

func verifyFetchAdd(t *trial) error {
	o := &t.oneSided
	if got := binary.LittleEndian.Uint64(o.exposed[counterOffset:]); t.rank == 1 && got != o.steps {
		return fmt.Errorf("the counter is %d after %d additions", got, o.steps)
	}
	return nil
}

// putStream has rank 0 put a window of buffers, and then flush.
func putStream(ctx context.Context, t *trial) error {
	if t.rank == 1 {
		return nil
	}
	o := &t.oneSided
	for range window(t.size) {
		if err := o.remote.Put(ctx, o.dataOffset, t.out); err != nil {
			return err
		}
	}
	return o.remote.Flush(ctx)
}
