package program

import (
	"context"
	"slices"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
)

// do carries out one operation.
func (r *run) do(op Op) {
	if r.err != nil {
		return
	}
	op.AnySource = op.AnySource && (&record{Op: op}).receives()
	switch op.Kind {
	case Send, SyncSend:
		r.send(op)
	case Recv:
		rec := r.beginWithBuffer(op)
		rec.request = r.workers[op.At].IRecvBuffer(rec.buf.Buffer, r.selector(op))
	case Probe:
		r.settle()
		wanted := &record{Op: op}
		r.await("a probe", func() bool {
			return !r.any(func(s *record) bool { return wanted.fits(s) && r.owed(s) }) || r.peek(op)
		})
	case Peek:
		r.peek(op)
	case Settle:
		r.settle()
	case Advance:
		for range op.Size {
			r.env.advance(0)
		}
	case Cancel:
		r.cancel(op.Size)
	case Pause:
		r.env.pause()
	case Close:
		r.closed[op.At][op.Peer] = true
		r.close(op, r.endpoints[op.At][op.Peer].Close)
	case Abort, Cut:
		if op.Kind == Abort || !r.env.cutLink(op.At, op.Peer) {
			r.aborted[op.At][op.Peer] = true
			r.endpoints[op.At][op.Peer].Abort()
		}
	case CloseWorker:
		// A worker closes its endpoints in no fixed order, so the program begins that.
		for peer := range r.workers {
			if peer != op.At && !r.closed[op.At][peer] {
				r.do(Op{Kind: Close, At: op.At, Peer: peer})
			}
		}
		r.leaving[op.At] = true
		r.close(op, r.workers[op.At].Close)
	case Notify, Call:
		r.sendActive(op)
	case CloseRegion:
		r.closeRegion(op)
	default:
		r.reach(op)
	}
	r.env.quiesce()
	r.collect()
}

func (r *run) selector(op Op) tagmatch.Selector {
	if op.AnySource {
		return tagmatch.Masked(op.Tag, op.Mask)
	}
	return tagmatch.Masked(op.Tag, op.Mask).From(r.ids[op.Peer])
}

func (r *run) beginWithBuffer(op Op) *record {
	rec := r.begin(op)
	var err error
	rec.buf, err = newBuffer(op.Memory, op.Size)
	if err != nil {
		r.failf("%v: %w", op, err)
	}
	return rec
}

func (r *run) send(op Op) {
	for r.sent(op.At, op.Peer, op.Size) != nil {
		op.Size++
	}
	s, e := r.beginWithBuffer(op), r.endpoints[op.At][op.Peer]
	s.buf.CopyIn(payload(s.started, op.Size), 0)
	if op.Kind == SyncSend {
		s.request = e.ISendSync(op.Tag, s.buf.Buffer)
	} else {
		s.request = e.ISendBuffer(op.Tag, s.buf.Buffer)
	}
}

// peek probes without waiting. A message that it claims is received at the next
// Settle, or when a Cancel picks it.
func (r *run) peek(op Op) (found bool) {
	ended, cancel := context.WithCancel(r.ctx)
	cancel()
	m, err := r.workers[op.At].Probe(ended, r.selector(op))
	r.env.quiesce()
	switch {
	case err == nil:
		rec := r.beginWithBuffer(op)
		rec.claim = &m
		r.pair(rec, m.Status)
	case op.Kind == Peek:
		rec := r.begin(op)
		rec.cancelled, rec.ended, rec.err = r.tick(), r.tick(), err
	}
	return err == nil
}

func (r *run) receiveClaim(rec *record) {
	if rec.claim != nil {
		rec.request, rec.claim = rec.claim.IRecvBuffer(rec.buf.Buffer), nil
		r.env.quiesce()
	}
}

// cancel counts back from the newest pending request.
func (r *run) cancel(n int) {
	open := slices.DeleteFunc(slices.Clone(r.records), func(rec *record) bool { return !rec.pending() || rec.closed != nil && rec.stop == nil })
	if len(open) == 0 {
		return
	}
	r.cancelRecord(open[len(open)-1-n%len(open)])
}

func (r *run) cancelRecord(rec *record) {
	r.receiveClaim(rec)
	if rec.cancelled == 0 {
		rec.cancelled = r.tick()
	}
	r.env.stagger()
	if rec.stop != nil {
		rec.stop()
	} else {
		rec.request.Cancel()
	}
}

func (r *run) close(op Op, call func(context.Context) error) {
	closed := make(chan error, 1)
	r.begin(op).closed = closed
	go func() { closed <- call(r.ctx) }()
}

// collect takes the result of every operation that has one.
func (r *run) collect() {
	for _, rec := range r.records {
		switch {
		case !rec.pending() || rec.claim != nil:
		case len(rec.closed) > 0:
			rec.err, rec.ended = <-rec.closed, r.tick()
			if rec.err == nil && rec.Kind == Close {
				r.confirmed[rec.At][rec.Peer] = true
			}
			if rec.access != nil {
				r.endAccess(rec)
			}
		case rec.closed == nil && r.env.done(rec):
			status, err := rec.request.Wait(r.ctx)
			rec.err, rec.ended = err, r.tick()
			switch {
			case rec.handling != nil:
				r.checkActiveBuffers(rec, status)
			case rec.access != nil:
				r.endAccess(rec)
			default:
				r.checkBuffer(rec, status)
			}
		}
	}
}

// checkBuffer checks the buffer of an operation that has ended, and poisons it, so that a
// later write to it or read from it shows.
func (r *run) checkBuffer(rec *record, status endpoint.Status) {
	s, written := rec, rec.Size
	if rec.receives() {
		r.pair(rec, status)
		s = rec.match
	}
	switch {
	case s == nil:
		written = 0
	case rec.sends() || rec.filled():
		written = min(s.Size, rec.Size)
		if !rec.buf.startsWith(payload(s.started, written)) {
			r.failf("%v: its buffer holds the wrong bytes", rec)
		}
	}
	rec.buf.repoison(written)
	if !rec.buf.untouched() {
		r.failf("%v: bytes outside the message were written", rec)
	}
}

// pair notes which message a receive's status names, if any.
func (r *run) pair(rec *record, status endpoint.Status) {
	if status == (endpoint.Status{}) {
		return
	}
	switch s := r.sent(slices.Index(r.ids, status.Source), rec.At, status.Len); {
	case s == nil || s.Tag != status.Tag:
		r.failf("%v: nobody sent %+v", rec, status)
	case s.match != nil && s.match != rec:
		r.failf("%v: it got a second copy of %v", rec, s)
	case rec.match != nil && rec.match != s:
		r.failf("%v: it got %v in place of what it had claimed", rec, s)
	default:
		rec.match, s.match = s, rec
	}
}
