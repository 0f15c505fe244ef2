package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl"
)

// badFrame makes a check that one frame is a protocol error. It is sent while transfer 0 is under way
// in each direction: granted by the worker, and not yet by the peer.
func badFrame(rule, variant string, f frame) check {
	return violation(rule, variant, func(s *fixture) {
		s.startTransfers()
		s.sendViolation(f)
	}).onlyIf(carries(len(f.Body)))
}

// frameViolations are those of a frame's form, and of credit.
func frameViolations() []check {
	all := []check{
		badFrame("frame-kind", "0", frame{}),
		badFrame("frame-kind", "16", frame{Kind: 16}),
		badFrame("frame-kind", "35", frame{Kind: 35}),
		badFrame("frame-kind", "Regrant", frame{Kind: script.Regrant, W2: size}),
		badFrame("frame-kind", "255", frame{Kind: 255, Body: message(tl.MinBody)}),
		badFrame("frame-body", "Announce", frame{Kind: script.Announce, T: 1, Body: make([]byte, 785)}),
		badFrame("frame-body", "Grant", frame{Kind: script.Grant, W2: size, Body: make([]byte, 257)}),
		badFrame("frame-body", "Notice", frame{Kind: script.Notice, Body: make([]byte, 1025)}),
		badFrame("frame-body", "Abort", frame{Kind: script.Abort, Body: make([]byte, 1025)}),
		badFrame("frame-body", "Fail", frame{Kind: script.Fail, Body: make([]byte, 1025)}),
		violation("frame-body", "Eager", playLongEager).onlyIf(carries(tl.MaxCopy + 1)),
		violation("frame-backlog", "", playBacklog).onlyIf(heavy),

		connected("eager-credit", "none given", playExceedCredit).with("TAGWIRE_UNEXPECTED_LIMIT", "0"),
		connected("eager-credit", "all used", playExceedCredit).with("TAGWIRE_UNEXPECTED_LIMIT", "16k"),
		badFrame("credit-total", "by one", frame{Kind: script.Credit, W1: 1<<31 - ampleCredit}),
		badFrame("credit-total", "wrapping round", frame{Kind: script.Credit, W1: 1<<64 - 1}),
		badFrame("credit-reason", "3", frame{Kind: script.Credit, W2: 3}),
		badFrame("credit-reason", "256", frame{Kind: script.Credit, W2: 256}),
		badFrame("credit-unasked", "answered", frame{Kind: script.Credit, W2: script.Answered}),
		badFrame("credit-unasked", "exhausted", frame{Kind: script.Credit, W2: script.Exhausted}),
		badFrame("ask-amount", "by one", frame{Kind: script.Ask, W1: script.Cost(tl.MaxCopy) + 1}),
		badFrame("ask-amount", "by far", frame{Kind: script.Ask, W1: 1 << 63}),
	}
	for kind := script.Release; kind <= script.ByeAck; kind++ {
		if kind != script.Notice {
			all = append(all, badFrame("frame-body", kind.String(), frame{Kind: kind, Body: []byte{0}}))
		}
	}
	for kind := script.Credit; kind <= script.Abort; kind++ {
		all = append(all, badFrame("frame-transfer", kind.String(), frame{Kind: kind, T: 1}))
	}
	for kind := script.Active; kind <= script.Dequeued; kind++ {
		all = append(all, badFrame("frame-transfer", kind.String(), frame{Kind: kind, T: 1}))
	}
	for _, kind := range []script.Kind{script.CancelCall, script.Lookup, script.Dequeued, script.Detach, script.Revoked, script.Wake} {
		all = append(all, badFrame("frame-body", kind.String(), frame{Kind: kind, Body: []byte{0}}))
	}
	return all
}

// playLongEager has the credit for its frame, so that only the length is wrong.
func playLongEager(s *fixture) {
	longest := frame{Kind: script.Eager, W1: tag, Body: message(tl.MaxCopy)}
	for range 8 {
		s.link.Send(frame{Kind: script.Ask, W1: script.Cost(tl.MaxCopy)})
		s.link.ExpectKind(script.Credit)
		s.link.Send(longest)
		s.requireReceive(tag, longest.Body)
	}
	s.link.Sync()
	require.GreaterOrEqual(s, s.link.Credit, script.Cost(tl.MaxCopy+1))
	s.sendViolation(frame{Kind: script.Eager, W1: tag, Body: message(tl.MaxCopy + 1)})
}

// playExceedCredit sends messages that nothing receives, for as long as it gets credit
// for them, and then one more.
func playExceedCredit(s *fixture) {
	f := frame{Kind: script.Eager, W1: tag}
	s.startTransfers()
	for sent := 0; ; sent++ {
		require.LessOrEqual(s, uint64(sent)*script.Cost(0), uint64(16<<10), "the worker lends more than its budget")
		if s.link.Credit < script.Cost(0) {
			s.link.Send(frame{Kind: script.Ask, W1: script.Cost(0)})
			s.link.ExpectKind(script.Credit)
			if s.link.Credit < script.Cost(0) {
				break
			}
		}
		s.link.Send(f)
	}
	s.link.Send(f)
	s.requireProtocolError()
}

// announceMany sends n announcements without reading, or fewer if the link ends.
func (s *fixture) announceMany(n int) {
	batch := make([]frame, 1<<10)
	for range n / len(batch) {
		for i := range batch {
			batch[i] = s.announcement(size, nil)
		}
		if !s.link.Send(batch...) {
			return
		}
	}
}

// playBacklog never reads the Stops with which a closing worker answers it.
func playBacklog(s *fixture) {
	s.requireWorking()
	closed := s.startClose()
	s.link.Expect(frame{Kind: script.Bye})
	s.announceMany(5 << 20)
	s.Log(s.requireEnd(endpoint.ErrProtocol))
	require.ErrorIs(s, closed(), endpoint.ErrProtocol)
}

func closeViolations() []check {
	bye := frame{Kind: script.Bye}
	// afterBye keeps a send pending, so that the worker's own Bye is not due.
	afterBye := func(rule, variant string, f frame) check {
		return violation(rule, variant, func(s *fixture) {
			s.mustFail = nil // a Bye has ended the receive that names the peer
			s.expectFailure(s.startOutbound(message(size)))
			s.sendViolation(bye, f)
		})
	}
	return []check{
		afterBye("bye-twice", "", bye),
		afterBye("after-bye", "Eager", frame{Kind: script.Eager, W1: tag}),
		afterBye("after-bye", "Announce", frame{Kind: script.Announce, Body: script.AnnounceBody(size, 0, nil)}),
		afterBye("after-bye", "Ask", frame{Kind: script.Ask}),
		afterBye("after-bye", "Reply", frame{Kind: script.Reply, W1: 1}),
		afterBye("after-bye", "Put", frame{Kind: script.Put, T: 1}),
		afterBye("after-bye", "Get", frame{Kind: script.Get, Body: script.Words(0)}),
		afterBye("byeack-early", "before the worker's Bye", frame{Kind: script.ByeAck}),
		badFrame("byeack-early", "before either Bye", frame{Kind: script.ByeAck}),
		violation("byeack-early", "before the peer's Bye", func(s *fixture) {
			s.requireWorking()
			closed := s.startClose()
			s.link.Expect(bye)
			s.link.Send(frame{Kind: script.ByeAck})
			require.ErrorIs(s, closed(), endpoint.ErrProtocol)
			s.Log(s.requireEnd(endpoint.ErrProtocol))
		}),
		// The worker withholds its own ByeAck while the peer's transfer lasts.
		connected("after-byeack", "", func(s *fixture) {
			s.expectFailure(s.startInbound(size, nil))
			s.link.Send(bye)
			s.link.Expect(bye)
			s.link.Send(frame{Kind: script.ByeAck}, frame{Kind: script.Heartbeat})
			s.requireProtocolError()
		}),
	}
}
