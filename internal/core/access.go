package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tagwire/tagwire/internal/listing"
	"github.com/tagwire/tagwire/internal/request"
	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/tl/mem"
)

// accessing is a session's state as the user of the peer's regions.
type accessing struct {
	regions map[uint64]*peerRegion // by number

	queued       list[access] // in the order started; only the first can have sent anything
	transferring list[access] // that the link is copying
	awaiting     list[access] // whose requests have gone, in that order
	unflushed    list[access] // wholly accepted by the link, maybe held there

	opening        *peerRegion // whose Open is the last request, and is unanswered
	openIsStale    bool        // the link has been cut since, so the keys in its answer may be void
	next, answered uint64      // the numbers of the next request and the next answer
	// Put frames are numbered from 1. An answer confirms those that went before its request.
	lastPut, confirmed uint64
}

// kindDetach is the kind of the access that tells the owner that a region is no longer used.
// The other kinds are those that users see.
const kindDetach = "detach"

// An accessSpec says what an access is to do.
type accessSpec struct {
	kind   string
	offset int
	buf    mem.Buffer
	update rma.Update
	// operand and expected are for an atomic.
	operand, expected uint64
	// signals is set for a put that is to bump the counter at signalOffset afterwards.
	signals      bool
	signalOffset int
}

// len returns how many bytes of the region the access covers.
func (s *accessSpec) len() int {
	if s.kind == KindAtomic {
		return s.update.Size()
	}
	return s.buf.Len()
}

func (s *accessSpec) String() string {
	switch {
	case s.kind == KindAtomic:
		return fmt.Sprintf("atomic %v of the %v at offset %d", s.update.Op(), s.update.Type(), s.offset)
	case s.kind == KindPut && s.update != rma.Write:
		return fmt.Sprintf("accumulation (%v) of %d bytes at offset %d", s.update.Op(), s.len(), s.offset)
	case s.kind == KindPut, s.kind == KindGet:
		return fmt.Sprintf("%s of %s at offset %d", s.kind, listing.Count(s.len(), "byte"), s.offset)
	}
	return s.kind + " of a region"
}

// An access is an operation on a peer's region that needs the link. An atomic's result is the
// Immediate of its status.
type access struct {
	request.Op
	accessSpec
	node   node[access]
	region *peerRegion
	since  time.Duration // on the engine's clock

	moved      int    // bytes of buf
	inTransfer int    // bytes of buf that the link is copying
	byFrames   bool   // a transfer has failed, so it tries no other
	sentPut    bool   // it has sent a Put frame
	number     uint64 // of its request
	lastPut    uint64 // the session's, when its request went
	deferred   deferredResult
}

func (w *Worker) newAccess() *access {
	a, ok := w.spareAccesses.Get().(*access)
	if !ok {
		a = new(access)
		a.node.item = a
		a.Init(w.Engine, &w.spareAccesses, a)
	}
	return a
}

// completedAccess returns an operation that has the given result.
func (w *Worker) completedAccess(status request.Status, err error) *request.Op {
	a := w.newAccess()
	a.Complete(status, err)
	return &a.Op
}

// start begins an access that has passed its checks.
func (r *peerRegion) start(spec accessSpec) *request.Op {
	sess, w := r.session, r.session.worker
	if spec.kind == KindFlush && (sess.ended != nil || r.pending == 0 && !r.unconfirmed()) {
		return w.completedAccess(request.Status{}, r.flushResult())
	}
	// A flush is admitted while the session closes, since the close confirms every put.
	if spec.kind != KindFlush {
		if err := cmp.Or(sess.admit(spec.buf), r.err); err != nil {
			return w.completedAccess(request.Status{}, err)
		}
	}
	a := w.newAccess()
	a.accessSpec, a.region, a.since = spec, r, w.Now()
	a.moved, a.byFrames, a.sentPut = 0, false, false
	r.pending++
	sess.out.pending++
	first := sess.accessing.queued.empty()
	sess.accessing.queued.push(&a.node)
	if first {
		sess.sendAccessNow()
	}
	w.OperationStarted(spec.buf.Len())
	return &a.Op
}

// sendAccessNow gives the link the frames of a new access. It leaves them to be flushed with
// others, as a send does.
func (sess *Session) sendAccessNow() {
	if sess.primary == nil || sess.draining() || sess.resuming() || sess.sendAccesses()&(linkFull|moreToDo) != 0 {
		sess.schedule()
		return
	}
	sess.primary.markHot() // an answer is likely
}

// finish completes an access whose buffer the link does not use.
func (a *access) finish(value uint64, err error) {
	r := a.region
	status := request.Status{Source: r.session.peer, Len: a.buf.Len(), Immediate: value}
	if a.kind == KindPut && err != nil && r.err != nil {
		r.lostPuts = true
	}
	a.node.leave()
	a.region, a.buf, a.deferred = nil, mem.Buffer{}, deferredResult{}
	r.pending--
	r.session.out.pending--
	if r.session.closing.begun {
		r.session.schedule()
	}
	a.Complete(status, err)
}

// Cancel never waits for the peer, though it may for a device.
func (a *access) Cancel(cause error) {
	sess := a.region.session
	if a.node.in == &sess.accessing.unflushed && sess.flush() == progressed {
		return // the link was only gathering it with others, and it has left
	}
	obstacle := "the peer has not answered; it may be stopped or slow"
	if a.waitsFor() == NeedsConnection {
		obstacle = sess.connectionObstacle()
	}
	err := sess.errorf("%v: %s: %w", &a.accessSpec, obstacle, cause)
	// A later transfer must not overtake what this has sent in frames. An Open is answered after those.
	if r := a.region; r.direct && r.mapping == nil && (a.sentPut || a.kind == KindAtomic) {
		r.needsOpen = true
	}
	switch {
	case a.inTransfer == 0:
		a.finish(0, err)
	case !a.deferred.set && sess.ended == nil:
		a.deferred = deferredResult{true, err}
		sess.primary.Memory.StopTransfer(a)
	}
	sess.processNow()
}

func (a *access) waitsFor() Need {
	switch sess := a.region.session; {
	case sess.lane == "" || sess.resuming():
		return NeedsConnection
	case a.inTransfer > 0:
		return NeedsTransfer
	case a.node.in == &sess.accessing.awaiting || sess.accessing.opening != nil:
		return NeedsAnswer
	}
	return NeedsRoom
}

// accesses returns the session's pending accesses.
func (sess *Session) accesses() []*access {
	all := &sess.accessing
	return all.queued.appendTo(all.transferring.appendTo(all.awaiting.appendTo(all.unflushed.appendTo(nil))))
}

// stopAccessing fails the accesses of a session that has ended, apart from those that the link
// is copying. It returns the work that must be done, without the lock, before the link closes.
func (sess *Session) stopAccessing() (releases []func()) {
	all := &sess.accessing
	if sess.closing.gotAck {
		all.confirmed = all.lastPut
	}
	for _, r := range all.regions {
		if release := r.invalidate(sess.ended); release != nil {
			releases = append(releases, release)
		}
	}
	for _, a := range sess.accesses() {
		switch {
		case a.inTransfer > 0:
			a.region.lostPuts = a.region.lostPuts || a.kind == KindPut
		case a.kind == KindFlush && sess.closing.gotAck:
			a.finish(0, a.region.flushResult())
		default:
			a.finish(0, sess.ended)
		}
	}
	return releases
}
