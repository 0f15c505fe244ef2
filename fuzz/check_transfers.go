package fuzz

import (
	"github.com/tagwire/tagwire/fuzz/internal/script"
)

// transferBreaches are those of rendezvous.
func transferBreaches() []check {
	announce := func(number uint64, body []byte) frame { return frame{Kind: script.Announce, T: number, Body: body} }
	good := script.AnnounceBody(size, 0, nil)
	var first transfer
	all := []check{
		stray("announce-form", "short", announce(1, good[:15])),
		stray("announce-form", "size", announce(1, script.AnnounceBody(1<<63, 0, nil))),
		stray("announce-form", "scope", announce(1, script.AnnounceBody(size, 1<<56, nil))),
		stray("announce-number", "repeated", announce(0, good)),
		stray("announce-number", "skipped", announce(2, good)),
		breach("announce-limit", "", func(s *scene) {
			s.announceMany(1<<20 + 1<<16)
			s.breaks(s.announcement(size, nil), s.announcement(size, nil))
		}).onlyIf(heavy),

		breach("grant-twice", "", func(s *scene) {
			grant := s.doom(s.outbound(make([]byte, stalling))).say(script.Grant, 0, stalling)
			s.breaks(grant, grant)
		}),
		stray("grant-range", "past the end", first.say(script.Grant, 0, size+1)),
		stray("grant-range", "far past the end", first.say(script.Grant, 0, 1<<63)),
		stray("grant-range", "backwards", first.say(script.Grant, 9, 8)).by("read"),
		stray("grant-read", "", first.say(script.Grant, 8, size)),
		stray("grant-key", "nothing to write", frame{Kind: script.Grant, Body: []byte("key")}),
		stray("grant-key", "lane has none", frame{Kind: script.Grant, W2: size, Body: []byte("key")}).onlyIf(keyless),

		stray("release-unexpected", "before the Grant", first.say(script.Release, 0, 0)),
		breach("release-unexpected", "nothing to read", func(s *scene) {
			t := s.doom(s.outbound(make([]byte, stalling)))
			s.breaks(t.say(script.Grant, 0, stalling), t.say(script.Release, 0, 0))
		}),
		breach("release-unexpected", "twice", func(s *scene) {
			t := s.doom(s.outbound(s.buffer(stalling)))
			s.breaks(t.say(script.Grant, 8, stalling), t.say(script.Release, 8, 0), t.say(script.Release, 8, 0))
		}).by("read"),
		breach("release-range", "", func(s *scene) {
			t := s.doom(s.outbound(s.exposable()))
			s.breaks(t.say(script.Grant, size, size), t.say(script.Release, size+1, 0))
		}).by("read"),
		stray("stop-reason", "2", first.say(script.Stop, 2, 0)),
		stray("stop-reason", "256", first.say(script.Stop, 256, 0)),

		breach("piece-ungranted", "", func(s *scene) { s.breaks(s.announcement(size, nil), first.piece(0, 8)) }),
		stray("piece-range", "empty", first.say(script.Piece, 0, 0)),
		stray("piece-range", "past the end", first.piece(size-8, size+1)),
		stray("piece-range", "wrapping round", frame{Kind: script.Piece, W1: 1<<64 - 4, Body: message(8)}),
		breach("piece-range", "past the buffer", func(s *scene) { s.breaks(s.doom(s.inbound(100, nil)).piece(50, 101)) }),
		breach("piece-range", "already read", func(s *scene) { s.breaks(s.doom(s.reading()).piece(0, 8)) }).by("read"),
		breach("piece-excess", "more than is missing", func(s *scene) {
			t := s.doom(s.inbound(100, nil))
			s.link.Send(t.piece(0, 60))
			s.breaks(t.piece(59, 100))
		}),
		breach("piece-overlap", "", func(s *scene) {
			t := s.doom(s.inbound(100, nil))
			s.link.Send(t.piece(40, 100))
			s.breaks(t.piece(8, 48))
		}),
		breach("piece-excess", "already written", func(s *scene) {
			t := s.doom(s.writable())
			s.link.Send(t.say(script.Finish, 100, 0))
			s.breaks(t.piece(99, 107))
		}).by("write"),

		stray("finish-unexpected", "no key", first.say(script.Finish, 0, 0)),
		breach("finish-unexpected", "before the Grant", func(s *scene) {
			s.breaks(s.announcement(size, nil), first.say(script.Finish, 0, 0))
		}),
		breach("finish-unexpected", "twice", func(s *scene) {
			finish := s.doom(s.writable()).say(script.Finish, 0, 0)
			s.link.Send(finish)
			s.breaks(finish)
		}).by("write"),
		breach("finish-range", "no write key", func(s *scene) { s.breaks(s.doom(s.reading()).say(script.Finish, 1, 0)) }).by("read"),
		breach("finish-range", "more than was granted", func(s *scene) {
			s.breaks(s.doom(s.writable()).say(script.Finish, size+1, 0))
		}).by("write"),
		breach("finish-range", "more than is missing", func(s *scene) {
			t := s.doom(s.writable())
			s.link.Send(t.piece(size-8, size))
			s.breaks(t.say(script.Finish, size-7, 0))
		}).by("write"),
	}
	for kind := script.Grant; kind <= script.Stop; kind++ {
		f := frame{Kind: kind, T: 1}
		if kind == script.Piece {
			f.Body = message(8)
		}
		all = append(all, stray("transfer-unknown", kind.String(), f))
	}
	return all
}
