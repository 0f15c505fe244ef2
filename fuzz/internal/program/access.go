package program

import (
	"context"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tl/mem"
)

// An access is what a record has if its operation concerns a region.
type access struct {
	region *region
	remote *endpoint.Remote // that it uses, or has opened

	overlapped bool   // a put to its slot was pending at the same time
	refused    bool   // it had ended when the call that started it returned
	flushed    bool   // a later flush has succeeded
	want       []byte // what a get must start with, unless it is overlapped
	addend     uint64
	fetched    uint64
}

func (r *record) writes() bool {
	return r.Kind == Put || r.Kind == PutSignal || r.Kind == Accumulate
}

func (r *record) slot() *slot { return &r.access.region.slots[r.At][r.Slot] }

// reach carries out an operation on a Remote, which it first opens if need be.
func (r *run) reach(op Op) {
	g, remote := r.regions[op.Peer][op.Region], &r.remotes[op.At][op.Peer][op.Region]
	if *remote == nil {
		r.open(op)
	}
	if *remote == nil || r.conflicts(op, *remote) {
		return
	}
	if op.Kind != Put && op.Kind != PutSignal && op.Kind != Get {
		op.Size, op.Memory = 0, Heap
	} else if op.Kind == PutSignal && op.Memory == Strided {
		op.Memory = Heap
	}
	rec := r.beginWithBuffer(op)
	rec.access = &access{region: g, remote: *remote}
	if op.Size > 0 {
		rec.enterSlot()
	}
	if op.Kind == FetchAdd || op.Kind == Accumulate {
		rec.access.addend = 1 << (2 * len(g.additions))
		g.additions = append(g.additions, rec)
	}
	r.startAccess(rec)
	if op.Kind == CloseRemote {
		*remote = nil
	}
}

// open opens the region that op is for, and waits for the result.
func (r *run) open(op Op) {
	rec := r.begin(Op{Kind: Open, At: op.At, Peer: op.Peer, Region: op.Region})
	rec.access = &access{region: r.regions[op.Peer][op.Region]}
	r.block(rec, func(ctx context.Context) (err error) {
		rec.access.remote, err = r.endpoints[op.At][op.Peer].Open(ctx, rec.access.region.Key())
		return err
	})
	r.env.quiesce()
	if op.Slot == 1 { // some opens are cancelled, each at another moment
		for range op.Size % 7 {
			r.env.advance(0)
		}
		r.cancelRecord(rec)
		r.env.quiesce()
	}
	r.await("a region to open", func() bool { return !rec.pending() })
	if !rec.pending() {
		r.remotes[op.At][op.Peer][op.Region] = rec.access.remote
	}
}

// conflicts reports whether op must be left out. The program cannot tell when a call that blocks
// has begun, so it neither closes that call's Remote nor touches its bytes.
func (r *run) conflicts(op Op, remote *endpoint.Remote) bool {
	g := r.regions[op.Peer][op.Region]
	switch op.Kind {
	case FetchAdd, Accumulate:
		return len(g.additions) == maxAdditions
	case CloseRemote:
		return r.any(func(o *record) bool { return o.pending() && o.stop != nil && o.access.remote == remote })
	case Put, PutSignal, Get:
		return slices.ContainsFunc(g.slots[op.At][op.Slot].pending, func(o *record) bool { return o.Kind == PutSignal || op.Kind == PutSignal })
	default:
		return false
	}
}

func (r *run) startAccess(rec *record) {
	a := rec.access
	if rec.writes() {
		rec.buf.CopyIn(payload(rec.started, rec.Size), 0)
	}
	switch rec.Kind {
	case Put:
		rec.request = a.remote.IPut(slotOffset(rec.Op), rec.buf.Buffer)
	case Get:
		rec.request = a.remote.IGet(slotOffset(rec.Op), rec.buf.Buffer)
	case Accumulate:
		rec.request = a.remote.IAccumulate(0, endpoint.Add, mem.Of([]uint64{a.addend}))
	case PutSignal:
		data, _ := rec.buf.Bytes()
		r.block(rec, func(ctx context.Context) error {
			return a.remote.PutSignal(ctx, slotOffset(rec.Op), data, signalOffset(rec.Op))
		})
	case FetchAdd:
		r.block(rec, func(ctx context.Context) (err error) {
			a.fetched, err = a.remote.FetchAdd(ctx, 0, a.addend)
			return err
		})
	case Flush:
		r.block(rec, a.remote.Flush)
	default:
		r.block(rec, a.remote.Close)
	}
	a.refused = rec.closed == nil && r.env.done(rec)
}

// block makes a call that blocks on a goroutine of its own.
func (r *run) block(rec *record, call func(context.Context) error) {
	ctx, stop := context.WithCancel(r.ctx)
	rec.closed, rec.stop = make(chan error, 1), stop
	go func() { rec.closed <- call(ctx) }()
}

// enterSlot notes that a put or a get begins.
func (r *record) enterSlot() {
	s := r.slot()
	for _, o := range s.pending {
		o.access.overlapped = o.access.overlapped || r.writes()
		r.access.overlapped = r.access.overlapped || o.writes()
	}
	s.pending = append(s.pending, r)
	if r.writes() {
		s.puts = append(s.puts, r)
	} else if len(s.puts) == 0 {
		r.access.want = make([]byte, r.Size)
	} else if last := s.puts[len(s.puts)-1]; last.succeeded() && !last.access.overlapped {
		r.access.want = payload(last.started, min(last.Size, r.Size))
	}
}

// endAccess checks the memory of an operation that has ended, and poisons it.
func (r *run) endAccess(rec *record) {
	a := rec.access
	switch {
	case rec.Kind == CloseRegion:
		a.region.final = slices.Clone(a.region.bytes())
		a.region.memory.repoison(regionLen)
	case rec.Kind == Get && rec.err == nil && !a.overlapped && !rec.buf.startsWith(a.want):
		r.failf("%v: it got the wrong bytes", rec)
	case rec.writes() && !rec.buf.startsWith(payload(rec.started, rec.Size)):
		r.failf("%v: its buffer was written", rec)
	case rec.flushes() && rec.err == nil:
		for _, o := range r.records {
			if rec.covers(o) {
				o.access.flushed = true
			}
		}
	}
	if rec.Kind != CloseRegion && rec.Size > 0 {
		s := rec.slot()
		s.pending = slices.DeleteFunc(s.pending, func(o *record) bool { return o == rec })
		rec.buf.repoison(rec.Size)
	}
}
