package core

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/handle"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

var (
	errRemoteClosed = fault.Newf(endpoint.ErrClosed, "the Remote is closed")
	errDeviceAccess = errors.New("the buffer is on a device, and remote memory takes only host memory")
)

// A Remote is a [handle.Remote]. Its methods take the lock themselves, and only if the
// region is not mapped.
type Remote struct {
	region  *peerRegion
	bounds  rma.Bounds
	mapping atomic.Pointer[rma.Mapping] // nil after Close
	closed  bool
}

// Open opens a region of the peer. It takes the lock itself.
func (l *locked) Open(ctx context.Context, key rma.Key) (handle.Remote, error) {
	sess := (*Session)(l)
	switch owner := tagmatch.PeerIDFrom(key.Owner); {
	case isInline(ctx):
		return nil, errInlineWait
	case key == rma.Key{}:
		return nil, fault.Newf(endpoint.ErrNoRegion, "the key is empty: get one from Region.Key or UnmarshalText")
	case owner != sess.peer:
		return nil, fault.Newf(endpoint.ErrNoRegion, "the key is for a region of worker %v, and the endpoint leads to %v", owner, sess.peer)
	}
	sess.worker.Lock()
	defer sess.worker.Unlock()
	if err := sess.admit(mem.Buffer{}); err != nil {
		return nil, err
	}
	r, err := sess.peerRegion(key)
	if err != nil {
		return nil, err
	}
	r.remotes++
	if _, err := sess.await(ctx, r.start(accessSpec{kind: KindOpen})); err != nil {
		r.dropRemote()
		return nil, err
	}
	remote := &Remote{region: r, bounds: r.bounds}
	remote.mapping.Store(r.mapping)
	return remote, nil
}

// dropRemote has the owner told once no Remote needs the region.
func (r *peerRegion) dropRemote() {
	r.remotes--
	if r.remotes == 0 {
		r.start(accessSpec{kind: kindDetach}).Forget()
		r.session.flush()
	}
}

// Put implements [handle.Remote].
func (r *Remote) Put(ctx context.Context, offset int, data mem.Buffer, u rma.Update) error {
	if m := r.mapping.Load(); m != nil && r.allows(offset, data, u) && m.Put(offset, data, u) {
		return nil
	}
	_, err := r.do(ctx, accessSpec{kind: KindPut, offset: offset, buf: data, update: u})
	return err
}

// PutSignal implements [handle.Remote].
func (r *Remote) PutSignal(ctx context.Context, offset int, data []byte, signalOffset int) error {
	if m := r.mapping.Load(); m != nil && r.bounds.Fits(offset, len(data)) && r.bounds.Allows(signalOffset, 8, rma.Increment) &&
		m.PutSignal(offset, data, signalOffset) {
		return nil
	}
	_, err := r.do(ctx, accessSpec{kind: KindPut, offset: offset, buf: mem.Of(data), update: rma.Write, signals: true, signalOffset: signalOffset})
	return err
}

// Get implements [handle.Remote].
func (r *Remote) Get(ctx context.Context, offset int, buf mem.Buffer) error {
	if m := r.mapping.Load(); m != nil && r.allows(offset, buf, rma.Read) && m.Get(offset, buf) {
		return nil
	}
	_, err := r.do(ctx, accessSpec{kind: KindGet, offset: offset, buf: buf, update: rma.Read})
	return err
}

// Apply implements [handle.Remote].
func (r *Remote) Apply(ctx context.Context, offset int, u rma.Update, operand, expected uint64) (uint64, error) {
	if m := r.mapping.Load(); m != nil && r.bounds.Allows(offset, u.Size(), u) {
		if old, ok := m.Apply(offset, u, operand, expected); ok {
			return old, nil
		}
	}
	status, err := r.do(ctx, accessSpec{kind: KindAtomic, offset: offset, update: u, operand: operand, expected: expected})
	return status.Immediate, err
}

// Start implements [handle.Remote].
func (r *Remote) Start(offset int, buf mem.Buffer, u rma.Update) request.Handle {
	spec := accessSpec{kind: KindPut, offset: offset, buf: buf, update: u}
	m := r.mapping.Load()
	done := m != nil && r.allows(offset, buf, u)
	if u == rma.Read {
		spec.kind = KindGet
		done = done && m.Get(offset, buf)
	} else {
		done = done && m.Put(offset, buf, u)
	}

	sess := r.region.session
	sess.worker.Lock()
	defer sess.worker.Unlock()
	if done {
		return sess.worker.completedAccess(request.Status{Source: sess.peer, Len: buf.Len()}, nil).Handle()
	}
	return r.start(spec).Handle()
}

// Flush implements [handle.Remote].
func (r *Remote) Flush(ctx context.Context) error {
	_, err := r.do(ctx, accessSpec{kind: KindFlush, update: rma.Read})
	return err
}

// Close implements [handle.Remote].
func (r *Remote) Close(ctx context.Context) error {
	if isInline(ctx) {
		return errInlineWait
	}
	sess := r.region.session
	sess.worker.Lock()
	defer sess.worker.Unlock()
	if r.closed {
		return nil
	}
	r.closed = true
	r.mapping.Store(nil)
	_, err := sess.await(ctx, r.region.start(accessSpec{kind: KindFlush}))
	r.region.dropRemote()
	return err
}

// allows reports whether an access passes [Remote.check].
func (r *Remote) allows(offset int, buf mem.Buffer, u rma.Update) bool {
	return r.bounds.Allows(offset, buf.Len(), u) && buf.Err() == nil && !buf.OnDevice()
}

func (r *Remote) check(spec *accessSpec) error {
	switch {
	case r.closed:
		return errRemoteClosed
	case spec.buf.Err() != nil:
		return spec.buf.Err()
	case spec.buf.OnDevice():
		return errDeviceAccess
	}
	if err := r.bounds.Check(spec.offset, spec.len(), spec.update); err != nil || !spec.signals {
		return err
	}
	if err := r.bounds.Check(spec.signalOffset, 8, rma.Increment); err != nil {
		return fmt.Errorf("its signal at offset %d: %w", spec.signalOffset, err)
	}
	return nil
}

func (r *Remote) start(spec accessSpec) *request.Op {
	sess := r.region.session
	if err := r.check(&spec); err != nil {
		return sess.worker.completedAccess(request.Status{}, sess.errorf("%s: %w", spec.String(), err))
	}
	return r.region.start(spec)
}

// do starts an access and waits for it.
func (r *Remote) do(ctx context.Context, spec accessSpec) (request.Status, error) {
	if isInline(ctx) {
		return request.Status{}, errInlineWait
	}
	sess := r.region.session
	sess.worker.Lock()
	status, err := sess.await(ctx, r.start(spec))
	sess.worker.Unlock()
	return status, err
}
