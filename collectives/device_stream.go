package collectives

import (
	"errors"
	"time"

	"github.com/tagwire/tagwire/internal/devbuf"
	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/fault"
	"github.com/tagwire/tagwire/internal/peer"
	"github.com/tagwire/tagwire/internal/reduce"
	"github.com/tagwire/tagwire/internal/schedule"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A deviceStream is a stream of a call on device memory. It gives the device those local
// steps that touch it, and waits for them before the next round or step on the host.
type deviceStream struct {
	*stream
	owner  *deviceCall
	queued bool // the device may still be at work for it
}

func (s *deviceStream) resume() {
	for budget := tl.MaxCopy; !s.call.failed; {
		switch {
		case len(s.local) > 0 && s.owner.needsDevice(&s.local[0]):
			s.owner.enqueue(func(q reduce.Queue) error { return s.owner.perform(q, &s.local[0]) })
			s.local, s.queued = s.local[1:], true
		case s.queued:
			s.queued = false
			s.owner.afterQueue(s.resume)
			return
		case len(s.local) > 0 && budget <= 0:
			s.call.comm.world.requeue(s)
			return
		case len(s.local) > 0:
			budget -= s.work()
		case s.waiting > 0:
			s.busy = false
			return
		case len(s.rounds) > 0:
			s.beginRound()
		default:
			s.owner.streamEnded()
			return
		}
	}
}

func (s *deviceStream) beginRound() {
	k, d := s.call, s.owner
	steps := s.nextRound()
	k.comm.gpus.transfers += len(steps)
	for i := range steps {
		t, step := &s.transfers[i], &steps[i]
		*t = transfer{stream: s.stream, step: step}
		conn, observer := k.comm.conn(step.Peer), deviceTransfer{t, s}
		if step.Action == schedule.Send {
			conn.StartSend(d.buffer(step.A), peer.Envelope{Tag: s.tag, Stamp: wire.Stamp(k.signature)}).Observe(observer)
			continue
		}
		conn.StartGuarded(d.buffer(step.To), s.tag, t).Observe(observer)
		if k.comm.left != nil {
			k.comm.postedNamed(step.Peer)
		}
	}
}

// A deviceTransfer is a transfer of a deviceStream.
type deviceTransfer struct {
	transfer *transfer
	stream   *deviceStream
}

// Completed implements request.Observer.
func (t deviceTransfer) Completed(err error) {
	s, k := t.stream, t.stream.call
	t.transfer.finish()
	k.comm.gpus.transferEnded()
	if errors.Is(err, fault.ErrAborted) {
		k.failUnlessTold(err)
	} else if err != nil {
		k.fail(err)
	}
	if k.failed {
		k.settle()
	} else if s.waiting == 0 && !s.busy {
		s.busy = true
		k.comm.world.requeue(s)
	}
}

// failUnlessTold is fail for a message that its sender withdrew. A sender whose device
// has failed does that just before it tells all ranks why, which is the better reason.
func (k *call) failUnlessTold(err error) {
	if k.failed {
		return
	}
	k.failed = true
	c := k.comm
	time.AfterFunc(deathGrace, func() {
		c.hub.Lock()
		defer c.hub.Unlock()
		c.breakAll(c.blame(err))
	})
}

// onDevice returns the memory that a step names, if that is on the device.
func (d *deviceCall) onDevice(s schedule.Span) (device.Span, bool) {
	if area := d.areas[s.Area]; area.Len() > 0 && s.Len > 0 {
		return area.Part(s.Offset*d.elem, s.Len*d.elem), true
	}
	return device.Span{}, false
}

func (d *deviceCall) buffer(s schedule.Span) mem.Buffer {
	if span, ok := d.onDevice(s); ok {
		return devbuf.Of[byte](span)
	}
	if s.Len == 0 {
		return mem.Buffer{}
	}
	return mem.Of(d.span(s))
}

func (d *deviceCall) needsDevice(step *schedule.Step) bool {
	return d.areas[step.To.Area].Len() > 0 || d.areas[step.A.Area].Len() > 0
}

// perform queues a local step that needs the device.
func (d *deviceCall) perform(q reduce.Queue, step *schedule.Step) error {
	to, toDevice := d.onDevice(step.To)
	a, fromDevice := d.onDevice(step.A)
	switch {
	case step.Action == schedule.Combine:
		b, _ := d.onDevice(step.B)
		t, _ := reduce.TypeOf(d.args.elemType)
		return q.Reduce(d.args.op.builtIn(), t, to, a, b)
	case !toDevice:
		return q.Download(d.span(step.To), a)
	case !fromDevice:
		return q.Upload(to, d.span(step.A))
	}
	return q.Copy(to, a)
}
