package core

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/rma"
	"github.com/tagwire/tagwire/internal/sys/race"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/tl"
)

// This file carries out a session's accesses, in the order in which they were started.

// sendAccesses advances the queued accesses. When it stops for an answer or a transfer, that
// will schedule the session.
func (sess *Session) sendAccesses() (o stepResult) {
	all := &sess.accessing
	for left := bytesPerCall; !all.queued.empty() && all.opening == nil; o = progressed {
		if left <= 0 {
			return o | moreToDo
		}
		moved, result := all.queued.first().step()
		if result != progressed {
			return o | result
		}
		left -= moved
	}
	return o
}

// step takes the next step of the first queued access, and returns how many bytes it has copied.
func (a *access) step() (moved int, result stepResult) {
	r := a.region
	switch {
	case r.transfers > 0 && (r.needsOpen || a.kind == KindFlush || a.kind == kindDetach):
		return 0, 0
	case a.kind == KindFlush:
		return 0, a.flush()
	case r.err != nil:
		a.finish(0, r.err)
	case a.kind == kindDetach:
		return 0, a.detach()
	case r.needsOpen:
		return 0, r.sendOpen()
	case !r.connected:
		r.connect()
	case a.kind == KindOpen:
		a.finish(0, nil)
	case a.kind == KindAtomic:
		request := wire.AtomicRequest{Operand: a.operand, Expected: a.expected, Update: a.update}
		return 0, a.request(wire.Atomic, request.Append(r.session.worker.scratchBytes(tl.MinBody)[:0]))
	case a.moved < a.buf.Len() && len(a.transferKey()) > 0:
		return 0, a.startTransfer()
	case a.kind == KindGet && a.moved < a.buf.Len():
		return 0, a.requestBytes(a.buf.Len())
	case a.moved < a.buf.Len():
		return a.sendPiece()
	case a.signals:
		return 0, a.sendSignal()
	case a.sentPut && r.direct:
		return 0, a.requestBytes(0)
	case a.sentPut && r.session.held:
		r.session.accessing.unflushed.push(&a.node)
	default:
		a.finish(0, nil)
	}
	return 0, progressed
}

func (a *access) flush() stepResult {
	r := a.region
	switch sess := r.session; {
	case sess.closing.sentBye: // the peer's ByeAck is the answer
		sess.accessing.awaiting.push(&a.node)
		a.number = sess.accessing.next
	case r.pending == 1 && !r.unconfirmed():
		a.finish(0, r.flushResult())
	default:
		return a.requestBytes(0)
	}
	return progressed
}

func (a *access) detach() stepResult {
	r := a.region
	if r.remotes == 0 { // it may have been opened again meanwhile
		if !r.session.emit(wire.Header(wire.Detach, r.key.Number, 0, 0), nil) {
			return linkFull
		}
		r.forget(errRemoteClosed)
	}
	a.finish(0, nil)
	return progressed
}

func (r *peerRegion) sendOpen() stepResult {
	result := r.session.sendRequest(wire.Open, 0, 0, r.key.Marshal())
	if result == progressed {
		r.session.accessing.opening = r
	}
	return result
}

func (sess *Session) sendRequest(kind wire.Kind, w1, w2 uint64, body []byte) stepResult {
	all := &sess.accessing
	if all.next-all.answered == wire.MaxRequests {
		return 0
	}
	if !sess.emit(wire.Header(kind, all.next, w1, w2), body) {
		return linkFull
	}
	all.next++
	return progressed
}

// request sends the access's request, after which it waits for the answer.
func (a *access) request(kind wire.Kind, body []byte) stepResult {
	sess := a.region.session
	a.number, a.lastPut = sess.accessing.next, sess.accessing.lastPut
	result := sess.sendRequest(kind, a.region.key.Number, uint64(a.offset), body)
	if result == progressed {
		sess.accessing.awaiting.push(&a.node)
	}
	return result
}

// requestBytes sends a Get. One for no bytes only asks the peer to confirm what went before.
func (a *access) requestBytes(n int) stepResult {
	body := a.region.session.worker.scratchBytes(wire.GetLen)
	binary.LittleEndian.PutUint64(body, uint64(n))
	if a.kind == KindGet {
		a.moved = 0
	}
	return a.request(wire.Get, body)
}

func (a *access) sendPiece() (int, stepResult) {
	sess := a.region.session
	n := min(a.buf.Len()-a.moved, sess.accessPiece(a.buf.Len()))
	body, fits := sess.pack(a.buf, a.moved, n)
	if !fits || !a.sendPut(a.offset+a.moved, a.update, body) {
		return 0, linkFull
	}
	a.moved += n
	return n, progressed
}

var one = binary.LittleEndian.AppendUint64(nil, 1)

func (a *access) sendSignal() stepResult {
	if !a.sendPut(a.signalOffset, rma.Increment, one) {
		return linkFull
	}
	a.signals = false
	return progressed
}

func (a *access) sendPut(offset int, u rma.Update, body []byte) bool {
	r, all := a.region, &a.region.session.accessing
	if !r.session.emit(wire.Header(wire.Put, r.key.Number, uint64(offset), uint64(wire.PutWordOf(all.lastPut+1, u))), body) {
		return false
	}
	all.lastPut++
	r.lastPut, a.sentPut = all.lastPut, true
	return true
}

// transferKey returns the key with which the link can copy the access's bytes, if it can.
func (a *access) transferKey() []byte {
	switch _, contiguous := a.buf.Bytes(); {
	case !contiguous || a.byFrames:
		return nil
	case a.update == rma.Read:
		return a.region.keys[0]
	case a.update == rma.Write:
		return a.region.keys[1]
	}
	return nil
}

// transferCount returns the count that the access's transfer belongs to.
func (a *access) transferCount() (count *int, access tl.Access) {
	if a.kind == KindGet {
		return &a.region.session.remote.reads, tl.ReadAccess
	}
	return &a.region.session.remote.writes, tl.WriteAccess
}

func (a *access) startTransfer() stepResult {
	sess := a.region.session
	count, access := a.transferCount()
	if *count == maxEachWay {
		return 0
	}
	*count++
	a.region.transfers++
	a.inTransfer = min(a.buf.Len()-a.moved, sess.primary.Memory.MaxTransferLen())
	sess.accessing.transferring.push(&a.node)
	race.Sync()
	pending, err := sess.primary.Memory.StartTransfer(tl.Transfer{
		Access: access, Local: a.buf, Key: a.transferKey(), LocalOffset: a.moved, RemoteOffset: a.offset + a.moved, Len: a.inTransfer,
	}, a)
	if !pending {
		a.Transferred(err)
	}
	return progressed
}

// Transferred ends a transfer. The access then goes first, since it began before those that are queued.
func (a *access) Transferred(err error) {
	r, sess := a.region, a.region.session
	race.Sync()
	count, _ := a.transferCount()
	*count--
	r.transfers--
	if err == nil {
		a.moved += a.inTransfer
	} else {
		// Bytes of a failed write may still arrive until the owner revokes its key, which it does at an Open.
		a.byFrames, r.needsOpen = true, true
		sess.logFallback(a.kind, err)
	}
	a.inTransfer = 0
	sess.schedule()
	if a.deferred.set {
		a.finish(0, a.deferred.err)
	} else {
		sess.accessing.queued.pushFront(&a.node)
	}
}

// awaited returns the access that a Data or an Answer frame is for. It is nil if that has been
// cancelled, or is an Open.
func (sess *Session) awaited(h tl.Header) (*access, error) {
	all := &sess.accessing
	if wire.Transfer(h) != all.answered || all.answered == all.next {
		return nil, errors.New("it is not for the oldest unanswered request")
	}
	if a := all.awaiting.first(); a != nil && a.number == all.answered {
		return a, nil
	}
	return nil, nil
}

// dataTarget returns the access that wants a Data frame of n bytes, or nil.
func (sess *Session) dataTarget(h tl.Header, n int) (*access, error) {
	a, err := sess.awaited(h)
	if a != nil && (a.kind != KindGet || wire.Int(h.W1) != a.moved || n > a.buf.Len()-a.moved) {
		return nil, errors.New("it does not hold the next bytes of a get")
	}
	return a, err
}

func (sess *Session) onData(h tl.Header, body []byte) error {
	a, err := sess.dataTarget(h, len(body))
	if a != nil {
		a.store(body)
	}
	return err
}

func (a *access) store(data []byte) {
	storePart(a.buf, data, a.moved, a.buf.Len())
	a.moved += len(data)
}

func (sess *Session) onAnswer(h tl.Header, body []byte) error {
	all, outcome := &sess.accessing, wire.Outcome(h.W1)
	a, err := sess.awaited(h)
	switch {
	case err != nil:
		return err
	case outcome > wire.NoRegion:
		return fmt.Errorf("its outcome, %d, is unknown", outcome)
	case a != nil && a.kind == KindGet && outcome == wire.Done && len(body) != a.buf.Len()-a.moved:
		return fmt.Errorf("it brings a get of %d bytes to %d", a.buf.Len(), a.moved+len(body))
	}
	all.answered++
	if !all.queued.empty() {
		sess.schedule()
	}
	if r := all.opening; r != nil && all.answered == all.next {
		stale := all.openIsStale
		all.opening, all.openIsStale = nil, false
		err := r.onOpened(outcome, h.W2, body)
		r.needsOpen = stale
		return err
	}
	if a == nil {
		return nil
	}
	all.confirmed = a.lastPut
	switch {
	case a.kind == KindFlush || a.kind == KindPut: // a Revoked has said whether any put was lost
		a.finish(0, a.region.flushResult())
	case outcome == wire.NoRegion:
		a.finish(0, sess.errNoRegion())
	case a.kind == KindGet:
		a.store(body)
		a.finish(0, nil)
	default:
		a.finish(h.W2, nil)
	}
	return nil
}
