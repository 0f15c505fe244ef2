package ipc

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
	"github.com/tagwire/tagwire/internal/test/golden"
)

var (
	sampleKey   = key{token: token(countFrom(0x10)), export: 258, offset: 4096, length: 100_000}
	sampleNotes = map[string]note{
		"hello":    {kind: hello, from: identity{token(countFrom(0x20)), token(countFrom(0x30))}},
		"exported": {kind: exported, export: 258, device: device.UUID(countFrom(0x40)), handle: [64]byte(countFrom(0x50)), keep: true},
		"recall":   {kind: recall, export: 258},
		"returned": {kind: returned, export: 258},
	}
)

// countFrom returns enough rising bytes for any field.
func countFrom(first byte) []byte {
	b := make([]byte, 64)
	for i := range b {
		b[i] = first + byte(i)
	}
	return b
}

func TestGoldenVectors(t *testing.T) {
	vectors := golden.Vectors(t, "cuda.hex")
	require.Len(t, vectors, 1+len(noteLens))
	assert.Equal(t, vectors["key"], sampleKey.append(nil))
	k, err := parseKey(vectors["key"])
	require.NoError(t, err)
	assert.Equal(t, sampleKey, k)
	for name, want := range sampleNotes {
		assert.Equal(t, vectors[name], want.bytes(), name)
		n, err := parseNote(vectors[name])
		require.NoError(t, err, name)
		assert.Equal(t, want, n)
	}
}

// FuzzKeysAndNotes checks that whatever parses is the one encoding of a sound value.
func FuzzKeysAndNotes(f *testing.F) {
	f.Add(sampleKey.append(nil))
	f.Add(key{offset: 1 << 62, length: 1 << 62}.append(nil))
	for _, n := range sampleNotes {
		f.Add(n.bytes())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if k, err := parseKey(b); err == nil {
			assert.Equal(t, b, k.append(nil))
			assert.GreaterOrEqual(t, min(k.offset, k.length, k.offset+k.length), 0)
		}
		if n, err := parseNote(b); err == nil {
			assert.Equal(t, b, n.bytes())
			assert.Equal(t, n.kind == hello, n.export == 0)
		}
	})
}
