package core

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/tl/mem"
)

var errRegionClosed = fault.Newf(endpoint.ErrClosed, "the region is closed")

// A Region is memory of this process that peers may open.
type Region struct {
	worker *Worker
	key    rma.Key
	data   []byte
	bounds rma.Bounds
	unpin  func() // lets mem.Free have the memory

	shares      list[share]      // one for each peer that may still reach it
	waits       list[regionWait] // see Region.Wait
	closed      bool
	unreachable chan struct{} // is closed once the region is, and has no shares
	lost        error         // says which peer may still write to it
}

// regions holds a worker's regions that have not been closed.
type regions struct {
	open map[uint64]*Region
	last uint64 // the number of the newest
}

// Expose makes a region. It takes the lock itself.
func (w *Worker) Expose(buf mem.Buffer, writable bool) (*Region, error) {
	data, contiguous := buf.Bytes()
	switch {
	case buf.Err() != nil:
		return nil, buf.Err()
	case !contiguous:
		return nil, errors.New("a region must be one run of host memory")
	}
	var secret [8]byte
	rand.Read(secret[:])

	w.Lock()
	defer w.Unlock()
	if w.closed {
		return nil, ErrWorkerClosed
	}
	w.regions.last++
	r := &Region{worker: w, data: data, bounds: rma.BoundsOf(data, writable), unreachable: make(chan struct{})}
	r.key = rma.Key{
		Owner: w.config.ID.Uint64(), Number: w.regions.last, Secret: binary.LittleEndian.Uint64(secret[:]),
		Len: len(data), Writable: writable,
	}
	r.unpin = arena.Pin(data)
	w.regions.open[r.key.Number] = r
	return r, nil
}

// Key returns the region's key. It needs no lock.
func (r *Region) Key() endpoint.Key { return publicKey(r.key) }

// Close shuts every peer out, and waits until none can reach the memory. It takes the lock itself.
func (r *Region) Close(ctx context.Context) error {
	r.worker.Lock()
	r.beginClose()
	r.worker.Unlock()

	select {
	case <-r.unreachable:
	case <-ctx.Done():
		select {
		case <-r.unreachable:
		case <-time.After(cancelGrace): // a write that is under way takes far less, unless the writer is stopped
		}
	}

	r.worker.Lock()
	defer r.worker.Unlock()
	r.unpin()
	if sh := r.shares.first(); sh != nil {
		return sh.session.errorf("closing a region: %w: %w", fault.Ended(ctx), endpoint.ErrBufferLost)
	}
	return r.lost
}

func (r *Region) beginClose() {
	if r.closed {
		return
	}
	r.closed = true
	delete(r.worker.regions.open, r.key.Number)
	for !r.waits.empty() {
		r.waits.first().finish(0, errRegionClosed)
	}
	if r.shares.empty() {
		close(r.unreachable)
	}
	for _, sh := range r.shares.appendTo(nil) {
		sh.revoke()
	}
}

// dropShare notes that a peer can no longer reach the region.
func (r *Region) dropShare(sh *share) {
	sh.inRegion.leave()
	if r.closed && r.shares.empty() {
		close(r.unreachable)
	}
}

// checkAccess says why the region does not allow a peer's frame. The peer should have known.
func (r *Region) checkAccess(offset, n int, u rma.Update) error {
	if err := r.bounds.Check(offset, n, u); err != nil {
		return fmt.Errorf("it is for %d bytes at offset %d: %w", n, offset, err)
	}
	return nil
}
