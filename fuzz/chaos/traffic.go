package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"

	"github.com/tagwire/tagwire/collectives"
	"github.com/tagwire/tagwire/tl/mem"
)

// maxBytes is the most that a rank sends or receives in one step.
const maxBytes = 1 << 20

// A step is one rank's part in one operation. All ranks draw the same numbers.
type step struct {
	*rand.Rand
	comm       *collectives.Comm
	service    *service
	number     int
	salt       uint64
	magnitudes int    // how many powers of two the lengths span
	src, dst   []byte // of maxBytes
}

// An operation runs a step, and returns what the start of dst must then hold.
type operation struct {
	name string
	run  func(ctx context.Context, s step) (want []byte, err error)
}

var operations = []operation{
	{"a burst of messages", burst},
	{"a burst of messages", burst},
	{"a burst of messages", burst},
	{"a call", call},
	{"remote memory", access},
	{"AllReduce", allReduce},
	{"Broadcast", broadcast},
	{"AllGather", allGather},
	{"AllToAll", allToAll},
	{"Barrier", func(ctx context.Context, s step) ([]byte, error) { return nil, s.comm.Barrier(ctx) }},
}

// length draws a length of which parts fit in a buffer. Every magnitude is as
// likely as any other.
func (s step) length(parts int) int { return s.IntN(maxBytes/parts) >> s.IntN(s.magnitudes) }

// data returns n bytes that no other rank, part or step has.
func (s step) data(rank, part, n int) []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], s.salt)
	seed[8], seed[9] = byte(rank), byte(part)
	b := make([]byte, n)
	_, _ = rand.NewChaCha8(seed).Read(b) // it never fails
	return b
}

// load puts this rank's data in the source buffer, and returns it there.
func (s step) load(data []byte) []byte { return s.src[:copy(s.src, data)] }

// burst sends messages of mixed lengths and one tag some way round the ring, so
// one that overtakes another lands in the wrong place.
func burst(ctx context.Context, s step) (want []byte, err error) {
	c, count, distance := s.comm, 1+s.IntN(8), 1+s.IntN(s.comm.Size())
	to, from := (c.Rank()+distance)%c.Size(), (c.Rank()+c.Size()-distance)%c.Size()
	source := pick(s.Rand, from, collectives.AnySource)
	var requests []collectives.Request
	for i := range count {
		at, n := len(want), s.length(count)
		want = append(want, s.data(from, i, n)...)
		copy(s.src[at:], s.data(c.Rank(), i, n))
		requests = append(requests,
			c.ISend(mem.Of(s.src[at:at+n]), to, s.number),
			c.IRecv(mem.Of(s.dst[at:at+n]), source, s.number))
	}
	return want, collectives.WaitAll(ctx, requests...)
}

func allReduce(ctx context.Context, s step) (want []byte, err error) {
	n := s.length(s.comm.Size())
	want = make([]byte, n)
	for rank := range s.comm.Size() {
		for i, b := range s.data(rank, 0, n) {
			want[i] += b
		}
	}
	return want, collectives.AllReduce(ctx, s.comm, s.dst[:n], s.load(s.data(s.comm.Rank(), 0, n)), collectives.Sum)
}

func broadcast(ctx context.Context, s step) (want []byte, err error) {
	root := s.IntN(s.comm.Size())
	want = s.data(root, 0, s.length(1))
	if s.comm.Rank() == root {
		copy(s.dst, want)
	}
	return want, collectives.Broadcast(ctx, s.comm, s.dst[:len(want)], root)
}

func allGather(ctx context.Context, s step) (want []byte, err error) {
	n := s.length(s.comm.Size())
	for rank := range s.comm.Size() {
		want = append(want, s.data(rank, 0, n)...)
	}
	return want, collectives.AllGather(ctx, s.comm, s.dst[:len(want)], s.load(want[s.comm.Rank()*n:][:n]))
}

func allToAll(ctx context.Context, s step) (want []byte, err error) {
	n := s.length(s.comm.Size())
	var own []byte
	for rank := range s.comm.Size() {
		want, own = append(want, s.data(rank, s.comm.Rank(), n)...), append(own, s.data(s.comm.Rank(), rank, n)...)
	}
	return want, collectives.AllToAll(ctx, s.comm, s.dst[:len(want)], s.load(own))
}

// compare returns an error unless got starts with want.
func compare(got, want []byte) error {
	if bytes.HasPrefix(got, want) {
		return nil
	}
	i := 0
	for got[i] == want[i] {
		i++
	}
	return fmt.Errorf("wrong byte at %d of %d: %#x, not %#x", i, len(want), got[i], want[i])
}
