package core

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
)

// A Send describes a send. It converts to worker.Send, which says what the fields mean. The
// methods that take one are given the session too, and ignore To.
type Send struct {
	To        *endpoint.Endpoint
	Tag       uint64
	Buffer    mem.Buffer
	Immediate uint64
	Sync      bool
}

// A send is a message on its way out.
type send struct {
	request.Op
	node           node[send]
	inScope        node[send] // see Scope.sends
	session        *Session
	scope          *Scope
	buf            mem.Buffer
	tag, immediate uint64
	sync           bool
	since          time.Duration // on the engine's clock
	device         *deviceSource // nil unless buf is on a device

	active activeSend // used only in the scope for active messages

	completing bool // it has ended, and waits for a device to stop reading buf

	// The rest is used by rendezvous alone.
	announced   bool
	uncounted   bool // it has been announced, and counts as traffic if it succeeds
	number      uint64
	machine     rndv.Sender
	exposure    exposure
	triedExpose bool   // the link has been asked to expose buf
	peerKey     []byte // for the receiver's buffer
	deferred    deferredResult
	lastBulk    uint64 // how many pieces must have left the bulk channel before the send has
}

// SendAndWait is a blocking send, for when TrySend has reported false. It releases the lock at times.
func (sc *Scope) SendAndWait(ctx context.Context, sess *Session, m *Send) error {
	_, err := sess.await(ctx, sc.StartSend(sess, m))
	return err
}

// await waits for an operation that has just been started, and collects its result.
func (sess *Session) await(ctx context.Context, op *request.Op) (request.Status, error) {
	// If other goroutines are about to run, the turn after them flushes their frames with these.
	if !sess.worker.OthersRunFirst() {
		sess.flush()
	}
	op.Await(ctx)
	return op.Collect()
}

// TrySend sends a message if it can leave the process at once, and otherwise does nothing.
func (sc *Scope) TrySend(sess *Session, m *Send) bool {
	return sess.primary != nil && sess.primary.Flusher == nil && sc.sendUnqueued(sess, m)
}

// sendUnqueued gives the link a new message as an eager frame, if nothing stands in the way.
func (sc *Scope) sendUnqueued(sess *Session, m *Send) bool {
	data, contiguous := m.Buffer.Bytes()
	return contiguous && !m.Sync && sc.refusal == nil && sess.out.refusal == nil && sess.out.queued.empty() &&
		sess.policy.Eager(len(data)) && sess.sendEager(tl.Header{W0: sc.eagerWord, W1: m.Tag, W2: m.Immediate}, data)
}

// sendEager reports whether there was credit for an eager frame, and room in the link.
// Every eager message goes through here.
func (sess *Session) sendEager(h tl.Header, data []byte) bool {
	cost := wire.Cost(len(data))
	race.Sync()
	if cost > sess.credit.have || !sess.primary.link.Send(h, data) {
		return false
	}
	sess.accepted()
	sess.credit.have -= cost
	sess.traffic.sent(len(data))
	if wire.KindOf(h) == wire.Eager || h.W1 == 0 {
		sess.out.needsConfirming = true
	}
	sess.primary.markHot() // an answer is likely
	return true
}

// StartSend begins a send. For a buffer on a device it releases the lock at times.
func (sc *Scope) StartSend(sess *Session, m *Send) *request.Op {
	w := sc.worker
	s, ok := w.spareSends.Get().(*send)
	if !ok {
		s = w.newSend()
	}
	sent := sc.sendUnqueued(sess, m)
	if sent && !sess.held {
		s.Succeed(request.Status{Source: w.config.ID, Tag: m.Tag, Len: m.Buffer.Len(), Immediate: m.Immediate})
	} else {
		s.begin(sc, sess, m, sent)
	}
	return &s.Op
}

func (w *Worker) newSend() *send {
	s, ok := w.spareSends.Get().(*send)
	if !ok {
		s = new(send)
		s.node.item, s.inScope.item = s, s
		s.Init(w.Engine, &w.spareSends, s)
	}
	return s
}

// begin makes s pending. If sent is set, the link has accepted the message and may still hold it.
func (s *send) begin(sc *Scope, sess *Session, m *Send, sent bool) {
	buf := m.Buffer
	if !sent {
		err := cmp.Or(sc.refusal, sess.admit(buf))
		if err == nil && hasDeviceBytes(buf) {
			err = s.useDevice(sc, sess, buf)
		}
		if err != nil {
			s.Complete(request.Status{}, err)
			return
		}
	}

	s.session, s.scope, s.buf, s.since = sess, sc, buf, sc.worker.Now()
	s.tag, s.immediate, s.sync = m.Tag, m.Immediate, m.Sync
	sess.out.pending++
	sc.sends.push(&s.inScope)
	queue := &sess.out.queued
	if s.isActive() {
		queue = &sess.activeOut.queued
	}
	switch {
	case sent:
		sess.out.unflushed.push(&s.node)
	case queue.empty():
		queue.push(&s.node)
		sess.processNow()
	default:
		queue.push(&s.node)
	}
	sc.worker.OperationStarted(buf.Len())
}

// immediateWord returns the immediate data as it is to travel.
func (s *send) immediateWord() uint64 {
	if s.isActive() {
		return s.active.envelope()
	}
	return s.immediate
}

// sends returns the session's pending sends.
func (sess *Session) sends() []*send {
	sends := sess.out.queued.appendTo(sess.out.unflushed.appendTo(slices.Collect(sess.out.announced.All())))
	return sess.remote.revoking.appendTo(sess.bulk.leaving.appendTo(sess.activeOut.queued.appendTo(sends)))
}

// admit says why a send cannot be queued.
func (sess *Session) admit(buf mem.Buffer) error {
	switch {
	case buf.Err() != nil:
		return buf.Err()
	case sess.worker.closed:
		return ErrWorkerClosed
	case sess.out.refusal != nil:
		return sess.out.refusal
	case sess.out.pending >= wire.MaxPending:
		return sess.errorf("%w: the limit is %d; wait for some, or have the peer post receives",
			endpoint.ErrTooManyPending, wire.MaxPending)
	}
	return nil
}

// sendQueued begins queued sends, in order, as far as room and credit go.
func (sess *Session) sendQueued() (o stepResult) {
	for s := sess.out.queued.first(); s != nil; s = sess.out.queued.first() {
		if begun := sess.beginQueued(s); begun != progressed {
			return o | begun
		}
		o = progressed
	}
	return o
}

// beginQueued sends the first frame of a queued send. The result is progressed if the send
// has left its queue, or has asked for credit.
func (sess *Session) beginQueued(s *send) stepResult {
	size := len(s.headerBytes()) + s.buf.Len()
	eager := !s.sync && sess.policy.Eager(size)
	if cost := wire.Cost(size); eager && cost > sess.credit.have {
		if !sess.credit.exhausted {
			return sess.askCredit(cost)
		}
		eager = false
	}
	if eager && !s.source().waiting() && s.exposure.registration == nil {
		return sess.sendQueuedEager(s)
	}
	return s.source().announce()
}

func (sess *Session) sendQueuedEager(s *send) stepResult {
	switch data, obstacle, err := s.source().whole(); {
	case err != nil:
		s.bufferFailed(err)
	case obstacle != 0:
		return obstacle
	case !sess.sendEager(tl.Header{W0: s.scope.eagerWord, W1: s.tag, W2: s.immediateWord()}, sess.worker.join(s.headerBytes(), data)):
		return linkFull
	default:
		s.noteBegun()
		s.sent()
	}
	return progressed
}
