package ipc

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/device"
)

var (
	sampleKey   = key{token: token{0xaa}, loan: 1, offset: 2, length: 3}
	sampleNotes = []note{
		{kind: hello, from: identity{token{0xaa}, token{0xbb}}},
		{kind: lend, loan: 1, device: device.UUID{0xcc}, handle: [64]byte{0xdd}, keep: true},
		{kind: recall, loan: 2},
		{kind: returned, loan: 3},
	}
)

func TestFormatsStayAsTheyAre(t *testing.T) {
	field := func(first string, n int) string { return first + strings.Repeat("00", n-1) }
	assert.Equal(t, "01"+field("aa", 16)+field("01", 8)+field("02", 8)+field("03", 8), hex.EncodeToString(sampleKey.append(nil)))
	for i, want := range []string{
		"0101" + field("aa", 16) + field("bb", 16),
		"0102" + field("01", 8) + field("cc", 16) + field("dd", 64) + "01",
		"0103" + field("02", 8),
		"0104" + field("03", 8),
	} {
		b := sampleNotes[i].bytes()
		assert.Equal(t, want, hex.EncodeToString(b))
		n, err := parseNote(b)
		require.NoError(t, err)
		assert.Equal(t, sampleNotes[i], n)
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
			assert.Equal(t, n.kind == hello, n.loan == 0)
		}
	})
}
