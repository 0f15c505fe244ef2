package shm

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/sys/arena"
	"github.com/tagwire/tagwire/internal/test/golden"
)

func TestGoldenSetUp(t *testing.T) {
	v := golden.Vectors(t, "shm.hex")
	near, far := connect(t, openLane(t))
	for name, reason := range map[string]string{"agreement": "", "refusal": "full"} {
		require.NoError(t, writeMessage(near, reason, nil))
		written := make([]byte, len(v[name]))
		_, err := io.ReadFull(far, written)
		require.NoError(t, err)
		assert.Equal(t, v[name], written)
	}

	read := func(message []byte) error {
		_, err := far.Write(message)
		require.NoError(t, err)
		return readMessage(near, nil)
	}
	require.NoError(t, read(v["agreement"]))
	require.ErrorContains(t, read(v["refusal"]), `"full"`)
	require.ErrorContains(t, read([]byte{2, 0}), "1 here and 2 in the peer")
}

func TestGoldenKey(t *testing.T) {
	key := golden.Vectors(t, "shm.hex")["key"]
	want := extent{arena.Span{Region: 1 << 21, RegionLen: 1 << 20, Offset: 64}, 100_000}
	assert.Equal(t, key, want.appendKey(nil))
	got, err := parseKey(key)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestGoldenSegment(t *testing.T) {
	assert.Equal(t, 569_344, segmentSize(narrowBulk))
	assert.Equal(t, 6_336_512, segmentSize(wideBulk))

	s := make(segment, segmentSize(narrowBulk))
	s.gate(fromDialer).writing.Store(1)
	s.gate(fromAcceptor).revoked.Store(1)
	assert.Equal(t, []byte{1, 1}, []byte{s[0], s[132]})
}
