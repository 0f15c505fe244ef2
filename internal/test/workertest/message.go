package workertest

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/endpoint"
	"github.com/tagwire/tagwire/tagmatch"
	"github.com/tagwire/tagwire/tl/mem"
)

// Pattern returns n bytes that depend on the seed and on their offset.
func Pattern(seed uint64, n int) []byte { return Fill(make([]byte, n), seed) }

// Fill writes a Pattern to b, and returns b.
func Fill(b []byte, seed uint64) []byte {
	const golden = 0x9e3779b97f4a7c15
	word, rest := (seed+1)*0xbf58476d1ce4e5b9, b
	for ; len(rest) >= 8; rest = rest[8:] {
		binary.LittleEndian.PutUint64(rest, word)
		word += golden
	}
	copy(rest, binary.LittleEndian.AppendUint64(nil, word))
	return b
}

// Alloc returns n bytes from mem.Alloc. They are freed when the test ends.
func Alloc(tb testing.TB, n int) []byte {
	tb.Helper()
	b, err := mem.Alloc[byte](n)
	require.NoError(tb, err)
	tb.Cleanup(func() {
		if !tb.Failed() { // or else an operation may still be using them
			assert.NoError(tb, mem.Free(b))
		}
	})
	return b
}

// RequireBytes is require.Equal for slices that are too long to print.
func RequireBytes(tb testing.TB, want, got []byte) {
	tb.Helper()
	if bytes.Equal(want, got) {
		return
	}
	require.Equal(tb, len(want), len(got), "length")
	i := 0
	for want[i] == got[i] {
		i++
	}
	end := min(i+16, len(want))
	tb.Fatalf("at offset %d of %d: want % x, got % x", i, len(want), want[i:end], got[i:end])
}

// Send sends a message to the other side, which must succeed.
func (s *Side) Send(tag uint64, data []byte) {
	s.Helper()
	require.NoError(s, s.Endpoint.Send(s.Context(), tag, data))
}

// Expect receives the next message with a tag, which must be want and come from
// the other side.
func (s *Side) Expect(tag uint64, want []byte) {
	s.Helper()
	got := make([]byte, len(want))
	status, err := s.Worker.Recv(s.Context(), got, tagmatch.Tag(tag))
	require.NoError(s, err)
	require.Equal(s, endpoint.Status{Source: s.Endpoint.Peer(), Tag: tag, Len: len(want)}, status)
	RequireBytes(s, want, got)
}

// Wait collects a request, which must succeed.
func (s *Side) Wait(r endpoint.Request) endpoint.Status {
	s.Helper()
	status, err := r.Wait(s.Context())
	require.NoError(s, err)
	return status
}
