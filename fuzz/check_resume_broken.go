package fuzz

import (
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tagmatch"
)

const maxRanges = 1 << 18

func resumeViolations() []check {
	// These are sent while transfer 0 is under way in each direction, as in badFrame.
	bad := func(rule, variant string, frames ...frame) check {
		return resumableViolation(rule, variant, func(s *fixture) {
			s.startTransfers()
			s.link.Send(frames...)
		})
	}
	// These are the first on a new link.
	badStart := func(rule, variant string, f frame) check {
		return resumableViolation(rule, variant, func(s *fixture) {
			s.link.Send(frame{Kind: script.Ack, W1: 1})
			s.link.Sync()
			s.redial()
			s.link.Send(f)
		})
	}
	return []check{
		bad("frame-kind", "38", frame{Kind: 38}),
		bad("frame-body", "Ack", frame{Kind: script.Ack, Body: []byte{0}}),
		bad("frame-body", "Regrant", frame{Kind: script.Regrant, W2: size, Body: []byte{0}}),
		bad("frame-transfer", "Ack", frame{Kind: script.Ack, T: 1}),
		bad("stop-reason", "3", frame{Kind: script.Stop, W1: 3}),
		bad("transfer-unknown", "Regrant", frame{Kind: script.Regrant, T: 1, W2: size}),

		badStart("resume-first", "Eager", frame{Kind: script.Eager, W1: tag}),
		badStart("resume-first", "Ack", frame{Kind: script.Ack, W1: 1}),
		bad("resume-unexpected", "on the first link", frame{Kind: script.Resume}),
		resumableViolation("resume-unexpected", "twice", func(s *fixture) {
			s.resume()
			s.link.Send(frame{Kind: script.Resume, W1: s.link.Received})
		}),
		bad("count-range", "an Ack for too many", frame{Kind: script.Ack, W1: 100}),
		bad("count-range", "an Ack that goes back", frame{Kind: script.Ack, W1: 1}, frame{Kind: script.Ack}),
		badStart("count-range", "a Resume for too many", frame{Kind: script.Resume, W1: 1 << 63}),
		badStart("count-range", "a Resume that goes back", frame{Kind: script.Resume}),

		bad("regrant-range", "empty", frame{Kind: script.Regrant, W1: 8, W2: 8}),
		bad("regrant-range", "past the end", frame{Kind: script.Regrant, W2: size + 1}),
		bad("regrant-range", "negative", frame{Kind: script.Regrant, W1: 1 << 63, W2: size}),
		resumableViolation("regrant-early", "", func(s *fixture) {
			t := s.expectFailure(s.startOutbound(make([]byte, stallingSize)))
			s.link.Send(t.control(script.Grant, 0, stallingSize), t.control(script.Regrant, 0, 8))
		}),
		resumableViolation("piece-range", "outside the Regrant", func(s *fixture) {
			t := s.expectFailure(s.startInbound(size, nil))
			s.link.Send(t.piece(1000, 2000))
			s.link.Sync()
			s.resume()
			s.link.Expect(t.control(script.Regrant, 0, 1000))
			s.link.Send(t.piece(2000, 2008))
		}),
		resumableViolation("piece-gaps", "", playGaps).onlyIf(heavy),
	}
}

// playGaps sends every other byte of a message.
func playGaps(s *fixture) {
	const n = 2 * (maxRanges + 1)
	s.expectFailure(transfer{request: s.worker.IRecv(make([]byte, n), tagmatch.Tag(tag))})
	s.link.Send(s.announcement(n, nil))
	s.link.ExpectKind(script.Grant)
	var pieces []frame
	for offset := uint64(0); offset < n; offset += 2 {
		pieces = append(pieces, frame{Kind: script.Piece, W1: offset, Body: []byte{1}})
	}
	s.link.Send(pieces[1:]...)
	s.link.Sync()
	s.link.Send(pieces[0])
}
