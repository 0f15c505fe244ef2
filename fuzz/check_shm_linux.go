package fuzz

import (
	"encoding/binary"
	"os"
	"slices"
	"strconv"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/tagwire/tagwire/fuzz/internal/script"
	"github.com/tagwire/tagwire/tl"
)

func onSHM(can abilities) bool { return can.lane == "shm" }

func shmChecks() []check { return slices.Concat(offerChecks(), ringChecks(), keyChecks()) }

func offerChecks() []check {
	refused := func(rule, variant string, offer func(c *script.Conn) string) check {
		return check{rule: rule, variant: variant, needs: onSHM, play: func(s *fixture) {
			c := s.peer.WireUp(s.address)
			require.NotEmpty(s, offer(c), "the reason in the answer")
			c.ExpectEnd()
		}}
	}
	right := script.SegmentSize(script.SmallBulk)
	segment := func(variant string, size, seals int) check {
		return refused("shm-segment", variant, func(c *script.Conn) string { return c.Offer(1, c.Memfd(size, seals)) })
	}
	return []check{
		refused("shm-version", "", func(c *script.Conn) string { return c.Offer(9, c.Memfd(right, script.AllSeals)) }),
		refused("shm-segment", "none", func(c *script.Conn) string { return c.Offer(1) }),
		segment("short", right-4096, script.AllSeals),
		segment("huge", 1<<30, script.AllSeals),
		segment("may shrink", right, script.AllSeals&^unix.F_SEAL_SHRINK),
		segment("may grow", right, script.AllSeals&^unix.F_SEAL_GROW),
		segment("may be sealed further", right, script.AllSeals&^unix.F_SEAL_SEAL),
		segment("read-only", right, script.AllSeals|unix.F_SEAL_WRITE),
	}
}

func ringChecks() []check {
	mapped := func(rule, variant string, bulk int, play func(s *fixture, segment *script.Segment)) check {
		return check{rule: rule, variant: variant, needs: onSHM, play: func(s *fixture) {
			link, segment := s.peer.WireUp(s.address).Segment(bulk)
			s.begin(link, ampleCredit)
			s.addPendingWork()
			s.startTransfers()
			play(s, segment)
		}}.with("TAGWIRE_EAGER_LIMIT", "64k")
	}
	laps := func(bulk int) check {
		return mapped("legal", "laps of a ring of "+strconv.Itoa(bulk), bulk, func(s *fixture, _ *script.Segment) {
			lengths := []int{1, 32, 33, 64, 65, 1000, 40_001, 1 << 16}
			whole := message(1 << 16)
			for i := range script.Slots + len(lengths) {
				f := frame{Kind: script.Eager, W1: tag, Body: whole[:lengths[i%len(lengths)]]}
				if s.link.Credit < script.Cost(len(f.Body)) {
					s.link.Send(frame{Kind: script.Ask, W1: script.Cost(len(f.Body))})
					s.link.ExpectKind(script.Credit)
				}
				s.link.Send(f)
				s.requireReceive(tag, f.Body)
				sent := s.endpoint.ISend(tag, f.Body)
				s.link.Expect(f)
				s.requireSuccess(sent)
			}
		})
	}
	forged := func(rule, variant string, length, skew uint32) check {
		return mapped(rule, variant, script.SmallBulk, func(s *fixture, segment *script.Segment) {
			segment.Forge(frame{Kind: script.Eager, W1: tag}, length, skew)
			s.requireProtocolError()
		})
	}
	exchanged := func(variant string, bulk int, number byte) check {
		return mapped("ring-exchange", variant, bulk, func(s *fixture, segment *script.Segment) {
			segment.SetExchangeBuffer(number)
			segment.Forge(frame{Kind: script.Eager, W1: tag}, script.MinExchanged, 0)
			s.requireProtocolError()
		})
	}
	claimed := func(variant string, frames, bytes uint32) check {
		return mapped("ring-consumed", variant, script.SmallBulk, func(s *fixture, segment *script.Segment) {
			segment.ReportConsumed(frames, bytes)
			for range script.Slots + 1 {
				s.endpoint.ISend(tag, nil)
			}
			s.requireProtocolError()
		})
	}
	return []check{
		laps(script.SmallBulk),
		laps(script.LargeBulk),
		forged("ring-sequence", "off by one", 0, 1),
		forged("ring-sequence", "a lap ahead", 0, script.Slots),
		forged("ring-length", "by one", 1<<16+1, 0),
		forged("ring-length", "by far", 1<<32-1, 0),
		exchanged("there are none", script.SmallBulk, 1),
		exchanged("past the last", script.LargeBulk, script.ExchangeBuffers+1),
		exchanged("held by the receiver", script.LargeBulk, script.ExchangeBuffers/2+1),
		claimed("frames ahead", 1000, 0),
		claimed("frames behind", 1<<32-1000, 0),
		claimed("bytes ahead", 0, 1<<20),
	}
}

func keyChecks() []check {
	// badKey announces with a valid key whose four numbers have been changed.
	badKey := func(variant string, corrupt func(fields []uint64) []uint64) check {
		return connected("shm-key", variant, func(s *fixture) {
			var fields []uint64
			for key := s.expose(s.exposable(), tl.ReadAccess); len(key) > 0; {
				field, n := binary.Uvarint(key)
				fields, key = append(fields, field), key[n:]
			}
			require.Len(s, fields, 4)
			var key []byte
			for _, field := range corrupt(fields) {
				key = binary.AppendUvarint(key, field)
			}
			s.requireFallback(key)
		}).withRendezvous("read").onlyIf(onSHM)
	}
	page := uint64(os.Getpagesize())
	return []check{
		badKey("three numbers", func(f []uint64) []uint64 { return f[:3] }),
		badKey("five numbers", func(f []uint64) []uint64 { return append(f, 0) }),
		badKey("number too large", func(f []uint64) []uint64 { f[2] |= 1 << 63; return f }),
		badKey("region not aligned", func(f []uint64) []uint64 { f[0]++; return f }),
		badKey("region too long", func(f []uint64) []uint64 { f[1] = 1<<40 + page; return f }),
		badKey("region outside the arena", func(f []uint64) []uint64 { f[0] = 1 << 62; return f }),
		badKey("buffer outside the region", func(f []uint64) []uint64 { f[2] = f[1]; return f }),
		badKey("buffer too short", func(f []uint64) []uint64 { f[3]--; return f }),
	}
}
