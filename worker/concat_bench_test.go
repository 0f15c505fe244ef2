package worker_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// BenchmarkSendParts streams messages that each consist of many parts, over shared memory.
func BenchmarkSendParts(b *testing.B) {
	for _, count := range []int{4, 64, 4096} {
		for _, size := range []int{8, 256, 4 << 10} {
			b.Run(fmt.Sprintf("%dx%d", count, size), func(b *testing.B) {
				parts := make([][]byte, count)
				for i := range parts {
					parts[i] = bytes.Repeat([]byte{byte(i)}, size)
				}
				flat, views := make([]byte, 0, count*size), make([]mem.Buffer, count)
				byHand := func() mem.Buffer {
					flat = flat[:0]
					for _, p := range parts {
						flat = append(flat, p...)
					}
					return mem.Of(flat)
				}
				view := func() []mem.Buffer {
					for i, p := range parts {
						views[i] = mem.Of(p)
					}
					return views
				}
				var list mem.PartList
				concat := func() mem.Buffer { return mem.Concat(view()...) }
				listed := func() mem.Buffer { return list.Concat(view()...) }
				kept := concat()
				b.Run("by hand", func(b *testing.B) { streamBuffers(b, count*size, byHand) })
				b.Run("Concat", func(b *testing.B) { streamBuffers(b, count*size, concat) })
				b.Run("PartList", func(b *testing.B) { streamBuffers(b, count*size, listed) })
				b.Run("kept Concat", func(b *testing.B) { streamBuffers(b, count*size, func() mem.Buffer { return kept }) })
			})
		}
	}
}

func streamBuffers(b *testing.B, size int, next func() mem.Buffer) {
	s := pair(b, "shm", func(s *side) {
		for buf := make([]byte, size); ; {
			status, err := s.Worker.Recv(s.Context(), buf, tagmatch.Any())
			if err != nil {
				s.Fatal(err)
			}
			if status.Tag == fenceTag {
				return
			}
		}
	})
	send := func() {
		if _, err := s.Endpoint.ISendBuffer(1, next()).Wait(s.Context()); err != nil {
			b.Fatal(err)
		}
	}
	for range 3 {
		send()
	}
	b.ReportAllocs()
	for b.Loop() {
		send()
	}
	s.Send(fenceTag, nil)
}
