package core

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/internal/wire"
	"github.com/tagwire/tagwire/rndv"
	"github.com/tagwire/tagwire/tl"
)

// This file drives the sender's side of rendezvous.

var errNoSuchTransfer = errors.New("no such message was announced")

func (sess *Session) emitAnnouncement(s *send, key []byte, onDevice bool) bool {
	size := s.buf.Len()
	a := wire.Announcement{
		Transfer: sess.out.next, Scope: s.scope.id, Tag: s.tag, Immediate: s.immediateWord(), Size: size,
		Header: s.headerBytes(), Key: key, OnDevice: onDevice, Short: s.lacksCredit(),
	}
	if !sess.emit(a.Frame(sess.worker.scratchBytes(wire.Announce.MaxBody())[:0])) {
		return false
	}
	s.node.leave()
	s.noteBegun()
	s.announced, s.number, s.machine = true, sess.out.next, rndv.NewSender(size, len(key) > 0)
	sess.out.announced.Put(s.number, 0, s)
	sess.out.next++
	if s.scope.id <= wire.MaxScope || s.tag == 0 {
		sess.out.needsConfirming = true
	}
	s.uncounted = true
	sess.considerRails(size)
	return true
}

// onReceiverFrame handles a frame about a message that this side announced.
func (sess *Session) onReceiverFrame(h tl.Header, body []byte) error {
	number := wire.Transfer(h)
	if number >= sess.out.next {
		return errNoSuchTransfer
	}
	s := sess.out.announced.Get(number, 0)
	if s == nil {
		return nil // the transfer has ended here, and the peer did not yet know
	}

	var err error
	switch wire.KindOf(h) {
	case wire.Stop:
		return sess.onStop(s, wire.StopReason(h.W1))
	case wire.Grant:
		if len(body) > 0 && sess.primary.Memory == nil {
			return errors.New("it has a key, and this lane cannot write")
		}
		s.peerKey = append(s.peerKey[:0], body...)
		err = s.machine.OnGrant(rndv.Grant{From: wire.Int(h.W1), To: wire.Int(h.W2), Writable: len(body) > 0})
	case wire.Regrant:
		err = s.machine.Regrant(wire.Int(h.W1), wire.Int(h.W2))
		if err == nil {
			s.node.leave()
		}
	default:
		err = s.machine.OnRelease(wire.Int(h.W1))
		if err == nil {
			s.source().wasRead(wire.Int(h.W1))
		}
	}
	if err == nil && s.node.in == nil {
		if wire.KindOf(h) == wire.Release { // little is left to send, so it goes first
			sess.out.active.pushFront(&s.node)
		} else {
			sess.out.active.push(&s.node)
		}
		sess.schedule()
	}
	return err
}

func (sess *Session) onStop(s *send, reason wire.StopReason) error {
	if reason > wire.Received || reason == wire.Received && sess.recovery == nil {
		return fmt.Errorf("its reason, %d, is unknown", reason)
	}
	var err error // a receive that is abandoned, like one that is too short, does not fail the send
	if reason == wire.Refused && !s.deferred.set {
		err = sess.errorf("%v: %w without %s", s, endpoint.ErrPeerClosed, s.awaitedStep())
		s.lost(err)
	}
	s.giveUp(s.machine.OnStop(), err)
	sess.schedule() // a close may have been waiting for it
	return nil
}

// advanceSends advances granted sends, the oldest first.
func (sess *Session) advanceSends() (o stepResult) {
	for left := bytesPerCall; sess.nextSend() != nil; o = progressed {
		s := sess.nextSend()
		step := s.machine.Next(tl.MaxCopy)
		switch copies := step.Action == rndv.SendPiece || step.Action == rndv.Write; {
		case copies && left <= 0:
			return o | moreToDo
		case copies && s.source().waiting():
			s.node.leave()
			continue
		}
		switch step.Action {
		case rndv.SendPiece:
			var obstacle stepResult
			step, obstacle = sess.sendPiece(s, s.buf.Len()-step.Offset)
			if obstacle == progressed {
				continue
			}
			if obstacle != 0 {
				return o | obstacle
			}
		case rndv.Write:
			if sess.remote.writes >= maxEachWay {
				sess.remote.toWrite.push(&s.node)
			} else {
				left -= s.source().startWrite().Len
			}
			continue
		case rndv.SendFinish:
			if !sess.emit(wire.Header(wire.Finish, s.number, uint64(step.Len), 0), nil) {
				return o | linkFull
			}
			s.machine.Did(step)
			continue
		case rndv.Done:
			s.delivered()
			continue
		default:
			s.node.leave()
			continue
		}
		s.machine.Did(step)
		left -= step.Len
		if endsTurn(step) {
			sess.out.active.push(&s.node)
		}
	}
	return o
}
