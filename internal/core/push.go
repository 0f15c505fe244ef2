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

func (c *Session) emitAnnouncement(s *send, key []byte, onDevice bool) bool {
	size := s.buf.Len()
	a := wire.Announcement{Transfer: c.out.next, Scope: s.scope.id, Tag: s.Tag, Immediate: s.Immediate, Size: size, Key: key, OnDevice: onDevice}
	if !c.emit(a.Frame(c.worker.scratchBytes(wire.Announce.MaxBody())[:0])) {
		return false
	}
	s.node.leave()
	s.announced, s.number, s.machine = true, c.out.next, rndv.NewSender(size, len(key) > 0)
	c.out.announced.Put(s.number, 0, s)
	c.out.next++
	s.uncounted = true
	c.considerRails(size)
	return true
}

// onReply handles a frame about a message that this side announced.
func (c *Session) onReply(h tl.Header, body []byte) error {
	number := wire.Transfer(h)
	if number >= c.out.next {
		return errNoSuchTransfer
	}
	s := c.out.announced.Get(number, 0)
	if s == nil {
		return nil // it crossed with the end of the transfer
	}

	var err error
	switch wire.KindOf(h) {
	case wire.Stop:
		return c.onStop(s, wire.StopReason(h.W1))
	case wire.Grant:
		if len(body) > 0 && c.primary.Memory == nil {
			return errors.New("it has a key, and this lane cannot write")
		}
		s.peerKey = append(s.peerKey[:0], body...)
		err = s.machine.OnGrant(rndv.Grant{From: wire.Int(h.W1), To: wire.Int(h.W2), Writable: len(body) > 0})
	default:
		err = s.machine.OnRelease(wire.Int(h.W1))
		if err == nil {
			s.source().wasRead(wire.Int(h.W1))
		}
	}
	if err == nil && s.node.in == nil {
		if wire.KindOf(h) == wire.Release { // it has had its turn, and is all but over
			c.out.pushing.pushFront(&s.node)
		} else {
			c.out.pushing.push(&s.node)
		}
		c.schedule()
	}
	return err
}

func (c *Session) onStop(s *send, reason wire.StopReason) error {
	if reason != wire.Abandoned && reason != wire.Refused {
		return fmt.Errorf("its reason, %d, is unknown", reason)
	}
	var err error // a receive that is abandoned, like one that is too short, is the receiver's affair
	if reason == wire.Refused && !s.verdict.reached {
		err = c.errorf("%v: %w without posting a matching receive", s, endpoint.ErrPeerClosed)
		s.lost(err)
	}
	s.giveUp(s.machine.OnStop(), err)
	c.schedule() // a close may have been waiting for it
	return nil
}

// pumpPushes advances granted sends, the oldest first.
func (c *Session) pumpPushes() (o outcome) {
	for left := pumpBytes; c.nextSend() != nil; o = moved {
		s := c.nextSend()
		step := s.machine.Next(tl.MaxCopy)
		switch copies := step.Action == rndv.SendPiece || step.Action == rndv.Write; {
		case copies && left <= 0:
			return o | paused
		case copies && s.source().waiting():
			s.node.leave()
			continue
		}
		switch step.Action {
		case rndv.SendPiece:
			var obstacle outcome
			step, obstacle = c.sendPiece(s, s.buf.Len()-step.Offset)
			if obstacle == moved {
				continue
			}
			if obstacle != 0 {
				return o | obstacle
			}
		case rndv.Write:
			if c.remote.writes == maxEachWay {
				c.remote.toWrite.push(&s.node)
			} else {
				left -= s.source().startWrite().Len
			}
			continue
		case rndv.SendFinish:
			if !c.emit(wire.Header(wire.Finish, s.number, uint64(step.Len), 0), nil) {
				return o | refused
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
			c.out.pushing.push(&s.node)
		}
	}
	return o
}
