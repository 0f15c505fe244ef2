package fuzz

import (
	"github.com/tagwire/tagwire/fuzz/internal/script"
)

// transferViolations are those of rendezvous.
func transferViolations() []check {
	announce := func(number uint64, body []byte) frame { return frame{Kind: script.Announce, T: number, Body: body} }
	good := script.AnnounceBody(size, 0, nil)
	var first transfer
	all := []check{
		badFrame("announce-form", "short", announce(1, good[:15])),
		badFrame("announce-form", "size", announce(1, script.AnnounceBody(1<<63, 0, nil))),
		badFrame("announce-form", "scope", announce(1, script.AnnounceBody(size, script.ReplyScope+1, nil))),
		badFrame("announce-form", "key", announce(1, script.AnnounceBody(size, 0, make([]byte, 257)))),
		badFrame("announce-form", "empty and marked as short", announce(1, script.AnnounceBody(0, script.Short, nil))),
		badFrame("announce-form", "long and marked as short", announce(1, script.AnnounceBody(1<<18+1, script.Short, nil))),
		badFrame("announce-number", "repeated", announce(0, good)),
		badFrame("announce-number", "skipped", announce(2, good)),
		violation("announce-limit", "", func(s *fixture) {
			s.announceMany(1<<20 + 1<<16)
			s.sendViolation(s.announcement(size, nil), s.announcement(size, nil))
		}).onlyIf(heavy),

		violation("piece-range", "part of a message that was granted early", func(s *fixture) {
			s.sendViolation(s.grantEarly().piece(0, 8))
		}),

		violation("grant-twice", "", func(s *fixture) {
			grant := s.expectFailure(s.startOutbound(make([]byte, stallingSize))).control(script.Grant, 0, stallingSize)
			s.sendViolation(grant, grant)
		}),
		badFrame("grant-range", "past the end", first.control(script.Grant, 0, size+1)),
		badFrame("grant-range", "far past the end", first.control(script.Grant, 0, 1<<63)),
		badFrame("grant-range", "backwards", first.control(script.Grant, 9, 8)).withRendezvous("read"),
		badFrame("grant-read", "", first.control(script.Grant, 8, size)),
		badFrame("grant-key", "nothing to write", frame{Kind: script.Grant, Body: []byte("key")}),
		badFrame("grant-key", "lane has none", frame{Kind: script.Grant, W2: size, Body: []byte("key")}).onlyIf(keyless),

		badFrame("release-unexpected", "before the Grant", first.control(script.Release, 0, 0)),
		violation("release-unexpected", "nothing to read", func(s *fixture) {
			t := s.expectFailure(s.startOutbound(make([]byte, stallingSize)))
			s.sendViolation(t.control(script.Grant, 0, stallingSize), t.control(script.Release, 0, 0))
		}),
		violation("release-unexpected", "twice", func(s *fixture) {
			t := s.expectFailure(s.startOutbound(s.buffer(stallingSize)))
			s.sendViolation(t.control(script.Grant, 8, stallingSize), t.control(script.Release, 8, 0), t.control(script.Release, 8, 0))
		}).withRendezvous("read"),
		violation("release-range", "", func(s *fixture) {
			t := s.expectFailure(s.startOutbound(s.exposable()))
			s.sendViolation(t.control(script.Grant, size, size), t.control(script.Release, size+1, 0))
		}).withRendezvous("read"),
		badFrame("stop-reason", "2", first.control(script.Stop, 2, 0)),
		badFrame("stop-reason", "256", first.control(script.Stop, 256, 0)),

		violation("piece-ungranted", "", func(s *fixture) { s.sendViolation(s.announcement(size, nil), first.piece(0, 8)) }),
		badFrame("piece-range", "empty", first.control(script.Piece, 0, 0)),
		badFrame("piece-range", "past the end", first.piece(size-8, size+1)),
		badFrame("piece-range", "wrapping round", frame{Kind: script.Piece, W1: 1<<64 - 4, Body: message(8)}),
		violation("piece-range", "past the buffer", func(s *fixture) { s.sendViolation(s.expectFailure(s.startInbound(100, nil)).piece(50, 101)) }),
		violation("piece-range", "already read", func(s *fixture) { s.sendViolation(s.expectFailure(s.startRead()).piece(0, 8)) }).withRendezvous("read"),
		violation("piece-excess", "more than is missing", func(s *fixture) {
			t := s.expectFailure(s.startInbound(100, nil))
			s.link.Send(t.piece(0, 60))
			s.sendViolation(t.piece(59, 100))
		}),
		violation("piece-overlap", "", func(s *fixture) {
			t := s.expectFailure(s.startInbound(100, nil))
			s.link.Send(t.piece(40, 100))
			s.sendViolation(t.piece(8, 48))
		}),
		violation("piece-excess", "already written", func(s *fixture) {
			t := s.expectFailure(s.startWrite())
			s.link.Send(t.control(script.Finish, 100, 0))
			s.sendViolation(t.piece(99, 107))
		}).withRendezvous("write"),

		badFrame("finish-unexpected", "no key", first.control(script.Finish, 0, 0)),
		violation("finish-unexpected", "before the Grant", func(s *fixture) {
			s.sendViolation(s.announcement(size, nil), first.control(script.Finish, 0, 0))
		}),
		violation("finish-unexpected", "twice", func(s *fixture) {
			finish := s.expectFailure(s.startWrite()).control(script.Finish, 0, 0)
			s.link.Send(finish)
			s.sendViolation(finish)
		}).withRendezvous("write"),
		violation("finish-range", "no write key", func(s *fixture) { s.sendViolation(s.expectFailure(s.startRead()).control(script.Finish, 1, 0)) }).withRendezvous("read"),
		violation("finish-range", "more than was granted", func(s *fixture) {
			s.sendViolation(s.expectFailure(s.startWrite()).control(script.Finish, size+1, 0))
		}).withRendezvous("write"),
		violation("finish-range", "more than is missing", func(s *fixture) {
			t := s.expectFailure(s.startWrite())
			s.link.Send(t.piece(size-8, size))
			s.sendViolation(t.control(script.Finish, size-7, 0))
		}).withRendezvous("write"),
	}
	for kind := script.Grant; kind <= script.Stop; kind++ {
		f := frame{Kind: kind, T: 1}
		if kind == script.Piece {
			f.Body = message(8)
		}
		all = append(all, badFrame("transfer-unknown", kind.String(), f))
	}
	return all
}
