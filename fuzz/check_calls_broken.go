package fuzz

import (
	"strings"

	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// badActive makes a check that the last of some frames is a protocol error, at a worker that has handlers.
func badActive(rule, variant string, frames ...frame) check {
	return violation(rule, variant, func(s *fixture) {
		s.addHandlers()
		s.link.Send(frames[:len(frames)-1]...)
		s.sendViolation(frames[len(frames)-1])
	})
}

// badAnswer makes a check that a frame is a protocol error while the worker's call waits for a Found.
func badAnswer(rule, variant string, f frame) check {
	return violation(rule, variant, func(s *fixture) {
		s.mustFail = append(s.mustFail, s.endpoint.ICall(peersHandler, nil, mem.Buffer{}, mem.Buffer{}))
		s.link.ExpectKind(script.Lookup)
		s.sendViolation(f)
	})
}

// callViolations are those of active messages.
func callViolations() []check {
	announce := func(envelope, scope uint64, header string) frame {
		return frame{Kind: script.Announce, W1: 1, W2: envelope, Body: script.AnnounceBody(size, scope, []byte(header))}
	}
	long, blocked := strings.Repeat("h", 513), active(blocks, 1, "", "")
	window := violation("active-window", "", playExceedWindow)
	window.options = append(window.options, worker.WithMaxHandlers(1))
	return []check{
		badActive("active-header", "too long", active(echoes, 0, long, "")),
		badActive("active-header", "past the body", frame{Kind: script.Active, W2: script.Envelope(echoes, 2, 0), Body: []byte("h")}),
		badActive("active-header", "too long, announced", announce(script.Envelope(echoes, 513, 0), script.ActiveScope, long)),
		badActive("active-header", "past the body, announced", announce(script.Envelope(echoes, 2, 0), script.ActiveScope, "h")),
		badActive("announce-form", "active and marked as short", announce(echoes, script.ActiveScope+script.Short, "")),
		badActive("active-handler", "", active(noHandler, 0, "", "")),
		badActive("active-handler", "announced", announce(noHandler, script.ActiveScope, "")),
		badActive("call-number", "", blocked, blocked),
		badActive("call-number", "announced", blocked, announce(echoes, script.ActiveScope, "")),
		window,
		badActive("lookup-range", "", frame{Kind: script.Lookup, W1: 1 << 16}),
		badActive("found-unexpected", "no Lookup", frame{Kind: script.Found, W1: peersHandler, W2: 1}),
		badAnswer("found-unexpected", "ID", frame{Kind: script.Found, W1: 1<<16 + peersHandler, W2: 1}),
		badAnswer("found-unexpected", "2", frame{Kind: script.Found, W1: peersHandler, W2: 2}),
		badAnswer("dequeued-amount", "wrapping round", frame{Kind: script.Dequeued, W1: 1<<64 - 1}),
		violation("dequeued-amount", "by one", func(s *fixture) {
			call, _ := s.startCall(nil)
			s.mustFail = append(s.mustFail, call)
			s.link.Send(frame{Kind: script.Dequeued, W1: script.Cost(len("headdata"))})
			s.sendViolation(frame{Kind: script.Dequeued, W1: 1})
		}),
		withoutCredit(active(echoes, 0, "", "")),
		withoutCredit(frame{Kind: script.Reply, W1: 1}),
		connected("after-bye", "Active", func(s *fixture) {
			s.addHandlers()
			s.expectFailure(s.startOutbound(message(size)))
			s.sendViolation(frame{Kind: script.Bye}, active(echoes, 0, "", ""))
		}),
	}
}

func withoutCredit(f frame) check {
	return connected("eager-credit", f.Kind.String(), func(s *fixture) {
		s.addHandlers()
		s.sendViolation(f)
	}).with("TAGWIRE_UNEXPECTED_LIMIT", "0")
}

// playExceedWindow fills the window as far as it can be filled. Only the first handler runs, so
// no Dequeued is due.
func playExceedWindow(s *fixture) {
	s.addHandlers()
	room := uint64(script.Window)
	for n := tl.MaxCopy; n > 0; n /= 2 {
		for ; script.Cost(n) <= room; room -= script.Cost(n) {
			s.link.Send(s.announceActive(blocks, 0, "", uint64(n)))
		}
	}
	s.sendViolation(active(blocks, 0, "", ""))
}
