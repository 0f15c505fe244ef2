package core

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/sys/memcopy"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// This file serves a peer's frames for this worker's regions. A put or an atomic takes effect as
// it is delivered, and a get reads the region as it is answered. So none needs credit.

// serving is a session's state as the owner of regions.
type serving struct {
	open    map[uint64]*share // by the region's number
	shares  list[share]       // those, and the ones that have ended but may still be reached
	lastPut uint64            // the sequence of the last Put that was applied

	answers        list[answer] // to send, in order
	next, answered uint64       // the numbers of the next request and the next answer
}

// An answer is owed for a request.
type answer struct {
	node    node[answer]
	kind    wire.Kind // of the request
	share   *share    // nil if there is no such region
	value   uint64    // an Atomic's result
	offset  int       // of a Get in the region
	n, sent int       // bytes of a Get
}

// onRequest handles an Open, a Get or an Atomic.
func (sess *Session) onRequest(h tl.Header, body []byte) error {
	s := &sess.serving
	switch {
	case wire.Transfer(h) != s.next:
		return fmt.Errorf("its number is %d, and %d is next", wire.Transfer(h), s.next)
	case sess.closing.gotBye:
		return errAfterBye
	case s.next-s.answered == wire.MaxRequests:
		return fmt.Errorf("more than %d requests are unanswered", wire.MaxRequests)
	}
	a := sess.worker.spareAnswers.get()
	if a == nil {
		a = new(answer)
	}
	*a = answer{node: node[answer]{item: a}, kind: wire.KindOf(h)}
	s.next++
	s.answers.push(&a.node)
	sess.schedule()

	switch a.kind {
	case wire.Open:
		return sess.serveOpen(a, body)
	case wire.Get:
		return sess.serveGet(a, h, body)
	default:
		return sess.serveAtomic(a, h, body)
	}
}

func (sess *Session) serveOpen(a *answer, body []byte) error {
	key, err := rma.ParseKey(body)
	if err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	if r := sess.worker.regions.open[key.Number]; r != nil && r.key == key {
		a.share = sess.newShare(r)
	}
	return nil
}

func (sess *Session) serveGet(a *answer, h tl.Header, body []byte) error {
	if len(body) != wire.GetLen {
		return fmt.Errorf("its body has %d bytes, not %d", len(body), wire.GetLen)
	}
	a.share, a.offset, a.n = sess.serving.open[h.W1], wire.Int(h.W2), wire.Int(binary.LittleEndian.Uint64(body))
	if a.share == nil {
		return nil
	}
	return a.share.region.checkAccess(a.offset, a.n, rma.Read)
}

func (sess *Session) serveAtomic(a *answer, h tl.Header, body []byte) error {
	request, err := wire.ParseAtomic(body)
	a.share = sess.serving.open[h.W1]
	switch {
	case err != nil:
		return err
	case request.Update.Type() == rma.Bytes:
		return errors.New("it names no type")
	case a.share == nil:
		return nil
	}
	r, offset := a.share.region, wire.Int(h.W2)
	if err := r.checkAccess(offset, request.Update.Size(), request.Update); err != nil {
		return err
	}
	a.value = request.Update.Apply(r.data[offset:], request.Operand, request.Expected)
	r.checkWaits()
	return nil
}

// putTarget returns the region for a Put of n bytes, or nil if that has closed.
func (sess *Session) putTarget(h tl.Header, n int) (*Region, error) {
	sh, u := sess.serving.open[wire.Transfer(h)], wire.PutWord(h.W2).Update()
	switch {
	case sess.closing.gotBye:
		return nil, errAfterBye
	case u.Op() >= rma.Load:
		return nil, fmt.Errorf("its operator is %v", u.Op())
	case sh == nil:
		return nil, nil
	}
	if err := sh.region.checkAccess(wire.Int(h.W1), n, u); err != nil {
		return nil, err
	}
	return sh.region, nil
}

func (sess *Session) onPut(h tl.Header, body []byte) error {
	r, err := sess.putTarget(h, len(body))
	if r == nil {
		return err
	}
	if to, u := r.data[h.W1:], wire.PutWord(h.W2).Update(); u == rma.Write {
		memcopy.Part(to, body, 0)
	} else {
		u.ApplyAll(to, body)
	}
	sess.putApplied(h, r)
	return nil
}

func (sess *Session) putApplied(h tl.Header, r *Region) {
	sess.serving.lastPut = wire.PutWord(h.W2).Sequence()
	r.checkWaits()
}

// placePut returns the region into which a Put may be read directly, or nil.
func (sess *Session) placePut(h tl.Header, n int) *Region {
	if wire.PutWord(h.W2).Update() != rma.Write {
		return nil
	}
	r, _ := sess.putTarget(h, n) // the frame is then delivered, and its error found again
	return r
}

func (sess *Session) onDetach(h tl.Header) {
	if sh := sess.serving.open[wire.Transfer(h)]; sh != nil {
		sh.end(false)
	}
}

func (sess *Session) onWake(h tl.Header) {
	if sh := sess.serving.open[wire.Transfer(h)]; sh != nil && sh.gate != nil && !sh.region.waits.empty() {
		sh.gate.Watch()
		sh.region.checkWaits()
	}
}

// sendAnswers answers requests, in order.
func (sess *Session) sendAnswers() (o stepResult) {
	s := &sess.serving
	// The requests that remain at the ByeAck have been cancelled.
	for left := bytesPerCall; !s.answers.empty() && !sess.closing.sentAck; o = progressed {
		a := s.answers.first()
		live := a.live()
		if a.kind == wire.Get && live && a.n > wire.Answer.MaxBody() && a.sent < a.n {
			if left <= 0 {
				return o | moreToDo
			}
			data := a.share.region.data[a.offset+a.sent:][:min(a.n-a.sent, sess.accessPiece(a.n))]
			if !sess.emit(wire.Header(wire.Data, s.answered, uint64(a.sent), 0), data) {
				return o | linkFull
			}
			a.sent += len(data)
			left -= len(data)
			continue
		}
		if a.kind == wire.Open && live && !a.share.prepare() {
			return o
		}
		outcome, value, body := a.content(live)
		if !sess.emit(wire.Header(wire.Answer, s.answered, uint64(outcome), value), body) {
			return o | linkFull
		}
		s.answered++
		a.node.leave()
		a.share = nil
		if len(sess.worker.spareAnswers) < wire.MaxRequests {
			sess.worker.spareAnswers = append(sess.worker.spareAnswers, a)
		}
	}
	return o
}

// live reports whether the request can still be served. A Get outlasts its share, which the peer
// may have renewed or given up since it asked.
func (a *answer) live() bool {
	if a.share == nil {
		return false
	}
	if a.kind == wire.Get {
		return !a.share.region.closed
	}
	return !a.share.ended
}

// content returns that of the Answer frame, given the result of [answer.live].
func (a *answer) content(live bool) (outcome wire.Outcome, value uint64, body []byte) {
	switch sh := a.share; {
	case a.kind == wire.Atomic && sh != nil: // it has taken effect, whatever has happened since
		return wire.Done, a.value, nil
	case !live:
		return wire.NoRegion, 0, nil
	case a.kind == wire.Get:
		return wire.Done, 0, sh.region.data[a.offset+a.sent : a.offset+a.n]
	default:
		opening := wire.Opening{Misalignment: sh.region.bounds.Misalignment, Keys: [2][]byte{sh.exposures[0].key, sh.exposures[1].key}}
		value, body = opening.Answer(sh.session.worker.scratchBytes(wire.Answer.MaxBody())[:0])
		return wire.Done, value, body
	}
}

// accessPiece returns the length of the frames for a put or get of size bytes.
func (sess *Session) accessPiece(size int) int {
	limit := tl.MaxCopy
	if sess.recovery != nil {
		limit = sess.recovery.maxKeptBody
	}
	return max(min(sess.policy.Piece(size), limit)&^7, 8)
}
