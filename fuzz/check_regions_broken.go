package fuzz

import (
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl/mem"
	"github.com/tagwire/tagwire/worker"
)

// A misuse is a frame that a region does not allow. The region has regionLen bytes.
type misuse struct {
	kind           script.Kind // Put, Get or Atomic
	offset, length uint64
	update         byte
	readOnly       bool
	misalignment   int
}

// check makes a check that the frame is a protocol error, and changes no memory.
func (m misuse) check(rule, variant string) check {
	return violation(rule, m.kind.String()+" "+variant, func(s *fixture) {
		memory, access := make([]byte, 3*regionLen), worker.ReadWrite
		if m.readOnly {
			access = worker.ReadOnly
		}
		r := s.openRegion(memory[regionLen+m.misalignment:][:regionLen], access)
		switch m.kind {
		case script.Put:
			s.sendViolation(s.put(r, m.offset, m.update, message(int(m.length))))
		case script.Get:
			s.sendViolation(s.get(r, m.offset, m.length))
		default:
			s.sendViolation(s.atomic(r, m.offset, m.update, 1, 0))
		}
		require.NoError(s, r.Close(s.ctx))
		require.Equal(s, make([]byte, len(memory)), memory)
	})
}

// badKey makes a check that an Open with a changed key is a protocol error.
func badKey(variant string, spoil func(*script.RegionKey)) check {
	key := script.RegionKey{Version: 1, Owner: 1, Number: 1}
	spoil(&key)
	return badFrame("request-form", variant, frame{Kind: script.Open, Body: key.Bytes()})
}

// badData makes a check that the last of some frames is a protocol error, while the worker
// has two gets of 8 bytes pending. Those are its requests 1 and 2.
func badData(rule, variant string, frames ...frame) check {
	return violation(rule, variant, func(s *fixture) {
		remote, memory := s.openRemote(), make([]byte, 32)
		for _, buf := range [][]byte{memory[:8], memory[16:24]} {
			s.mustFail = append(s.mustFail, remote.IGet(0, mem.Of(buf)))
			s.link.ExpectKind(script.Get)
		}
		s.link.Send(frames[:len(frames)-1]...)
		s.sendViolation(frames[len(frames)-1])
		require.Equal(s, make([]byte, 24), memory[8:])
	})
}

// regionViolations are those of remote memory.
func regionViolations() []check {
	const put, get, atomic, add = script.Put, script.Get, script.Atomic, script.Add + script.Uint64
	data := func(request, offset uint64, n int) frame {
		return frame{Kind: script.Data, T: request, W1: offset, Body: message(n)}
	}
	answer := func(request, outcome uint64, n int) frame {
		return frame{Kind: script.Answer, T: request, W1: outcome, Body: message(n)}
	}
	damaged := script.RegionKey{Version: 1, Owner: 1, Number: 1}.Bytes()
	damaged[20]++
	return []check{
		badFrame("request-number", "skipped", frame{Kind: get, T: 1, Body: script.Words(0)}),
		violation("request-number", "repeated", func(s *fixture) {
			s.ask(s.get(region{}, 0, 0), script.NoRegion, 0, nil)
			s.sendViolation(frame{Kind: get, Body: script.Words(0)})
		}),
		violation("request-limit", "", playTooManyRequests),
		badFrame("request-form", "short Get", frame{Kind: get, Body: make([]byte, 7)}),
		badFrame("request-form", "short Atomic", frame{Kind: atomic, Body: make([]byte, 16)}),
		badFrame("request-form", "Atomic of bytes", frame{Kind: atomic, Body: make([]byte, 17)}),
		badFrame("request-form", "short key", frame{Kind: script.Open, Body: damaged[:37]}),
		badFrame("request-form", "damaged key", frame{Kind: script.Open, Body: damaged}),
		badKey("key of version 2", func(k *script.RegionKey) { k.Version = 2 }),
		badKey("key of region 0", func(k *script.RegionKey) { k.Number = 0 }),

		misuse{kind: put, length: 8, update: script.Load + script.Uint64}.check("access-update", "load"),
		misuse{kind: put, length: 8, update: script.Add + script.Bytes}.check("access-update", "adding bytes"),
		misuse{kind: put, length: 8, update: script.Float64 + 16}.check("access-update", "type 7"),
		misuse{kind: atomic, update: script.Xor + script.Float32}.check("access-update", "xor of floats"),
		misuse{kind: atomic, update: 10 + script.Uint64}.check("access-update", "operator 10"),
		misuse{kind: put, offset: regionLen - 7, length: 8}.check("access-range", "past the end"),
		misuse{kind: put, offset: 1<<64 - 4, length: 8}.check("access-range", "wrapping round"),
		misuse{kind: get, offset: 1, length: regionLen}.check("access-range", "past the end"),
		misuse{kind: get, offset: 8, length: 1<<64 - 4}.check("access-range", "wrapping round"),
		misuse{kind: atomic, offset: regionLen, update: add}.check("access-range", "past the end"),
		misuse{kind: put, length: 8, readOnly: true}.check("access-read-only", "of bytes"),
		misuse{kind: atomic, update: script.CompareAndSwap + script.Uint64, readOnly: true}.check("access-read-only", "swap"),
		misuse{kind: atomic, offset: 4, update: add}.check("access-alignment", "offset"),
		misuse{kind: atomic, offset: 4, update: add, misalignment: 4}.check("access-alignment", "address"),
		misuse{kind: put, length: 12, update: add}.check("access-alignment", "length"),

		badFrame("answer-order", "Answer without a request", answer(0, script.Done, 0)),
		badFrame("answer-order", "Data without a request", data(0, 0, 8)),
		badData("answer-order", "Answer too soon", answer(2, script.Done, 8)),
		badData("answer-order", "Data too soon", data(2, 0, 8)),
		badData("answer-order", "Answer twice", answer(0, script.Done, 0)),
		badData("answer-form", "outcome", answer(1, 2, 8)),
		violation("answer-form", "key", func(s *fixture) {
			opened := s.startOpen()
			s.sendViolation(frame{Kind: script.Answer, W2: 8 * 3, Body: []byte("ab")})
			_, err := opened()
			require.ErrorIs(s, err, endpoint.ErrProtocol)
		}),
		badData("data-range", "a gap", data(1, 1, 4)),
		badData("data-range", "repeated", data(1, 0, 4), data(1, 0, 4)),
		badData("data-range", "past the end", data(1, 0, 4), data(1, 4, 5)),
		badData("data-range", "Answer too short", answer(1, script.Done, 7)),
		badData("data-range", "Answer too long", data(1, 0, 4), answer(1, script.Done, 5)),
	}
}

// playTooManyRequests asks for so much that the worker can answer only a few requests meanwhile.
func playTooManyRequests(s *fixture) {
	r := s.openRegion(make([]byte, stallingSize), worker.ReadOnly)
	var requests []frame
	for range script.MaxRequests + 16 {
		requests = append(requests, s.get(r, 0, stallingSize))
	}
	s.sendViolation(requests...)
}
