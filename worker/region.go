package worker

import (
	"context"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/core"
	"github.com/tagwire/tagwire/tl/mem"
)

// Access is what peers may do to a region.
type Access uint8

// The kinds of access.
const (
	ReadOnly Access = iota + 1
	ReadWrite
)

// A Region is memory that peers can read, write and update atomically, through
// [endpoint.Endpoint.Open]. They do so while this program computes.
type Region struct{ core *core.Region }

// Expose makes a region of buf, which must be one run of host memory. Peers on this host reach
// memory from [mem.Alloc] with plain loads and stores, and so far more quickly than any other.
// Close the region before freeing its memory.
func (w *Worker) Expose(buf mem.Buffer, access Access) (*Region, error) {
	if access != ReadOnly && access != ReadWrite {
		return nil, fmt.Errorf("exposing memory: the access, %d, is neither ReadOnly nor ReadWrite", access)
	}
	r, err := w.core.Expose(buf, access == ReadWrite)
	if err != nil {
		return nil, fmt.Errorf("exposing memory: %w", err)
	}
	return &Region{r}, nil
}

// Key returns what a peer needs to open the region.
func (r *Region) Key() endpoint.Key { return r.core.Key() }

// Wait waits until the uint64 at offset has reached atLeast, and returns its value. It is for a counter that
// peers raise with [endpoint.Remote.PutSignal] or an atomic. Any peer may do that, so the failure of
// one does not end the wait.
func (r *Region) Wait(ctx context.Context, offset int, atLeast uint64) (uint64, error) {
	return r.core.Wait(ctx, offset, atLeast)
}

// Close makes the key stale. Once it has returned nil, no peer reaches the memory.
//
// It needs no answer from any peer. But if one is stopped in the middle of a write to memory from
// mem.Alloc, Close waits for it, until ctx ends or the peer fails at the liveness limit. The error
// is then [endpoint.ErrBufferLost].
func (r *Region) Close(ctx context.Context) error { return r.core.Close(ctx) }
