package bootstrap

import (
	"bytes"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/golden"
	"github.com/tagwire/tagwire/internal/handshake"
)

func TestRanks(t *testing.T) {
	assert.Empty(t, Ranks(nil))
	unsorted := []int{9, 3, 5, 6, 7, 8, 3}
	assert.Equal(t, "3, 5-9", Ranks(unsorted))
	assert.Equal(t, 9, unsorted[0])
	assert.Equal(t, "rank 0", nameRanks([]int{0}))
	assert.Equal(t, "ranks 0-1", nameRanks([]int{0, 1}))

	var scattered []int
	for rank := range 50_000 {
		scattered = append(scattered, 2*rank)
	}
	assert.Regexp(t, `^ranks 0, 2, .*, 126 and others \(50000 in all\)$`, nameRanks(scattered))
}

func FuzzMessages(f *testing.F) {
	whole := Entry{Rank: 1, Size: 2, Card: []byte("card"), Terms: map[string]string{"a": "1", "b": ""}}.encode()
	for n := range len(whole) + 1 {
		f.Add(whole[:n])
	}
	f.Add((&failure{reason: "why", awaited: "rank 1"}).encode())
	f.Add(encodeTable([][]byte{{1}, {}, {2, 3}})[0])
	f.Add(append(append(newOpening(), channelVersion, byte(kindConfirm)), make([]byte, 4+16)...))
	f.Add(report{rank: 17, kind: kindFailure, how: "exited"}.encode())
	f.Add(golden.Vectors(f, "bootstrap.hex")["parent"])
	f.Fuzz(func(t *testing.T, b []byte) {
		if r, err := decodeReport(b); err == nil {
			assert.True(t, bytes.HasPrefix(b, r.encode()))
		}
		if p, err := decodeParent(b); err == nil {
			encoded, err := p.encode()
			require.NoError(t, err)
			again, err := decodeParent(encoded)
			require.NoError(t, err)
			assert.Equal(t, p, again)
		}
		if e, err := decodeEntry(b); err == nil {
			again, err := decodeEntry(e.encode())
			require.NoError(t, err)
			assert.Equal(t, e, again)
		}
		if why, err := decodeFailure(b); err == nil {
			assert.True(t, bytes.HasPrefix(b, why.encode()))
		}
		if cards, err := decodeTable(nil, b, 8); err == nil {
			assert.LessOrEqual(t, len(cards), 8)
			assert.True(t, bytes.Equal(b, bytes.Join(encodeTable(cards), nil)))
		}
		ch, err := openToRank(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(b), io.Discard}, handshake.Key{})
		if err == nil {
			_, _, err = ch.receive()
		}
		assert.Error(t, err, "a record was taken that nobody had sealed")
	})
}

func TestBadTables(t *testing.T) {
	for name, b := range map[string][]byte{
		"too many cards": encodeTable(make([][]byte, 3))[0],
		"long card":      appendString(nil, make([]byte, maxCard+1)),
		"cut short":      {5, 0, 'a'},
	} {
		_, err := decodeTable(nil, b, 2)
		assert.ErrorIs(t, err, errMalformed, name)
	}
}

func TestChannelRefusesWhatWasNotSealedForIt(t *testing.T) {
	key := handshake.RandomKey()
	end := func(wire *bytes.Buffer, salt, ours, theirs string) *channel {
		ch, err := newChannel(wire, key, []byte(salt), ours, theirs)
		require.NoError(t, err)
		return ch
	}
	var wire bytes.Buffer
	require.NoError(t, end(&wire, "salt", rankLabel, rootLabel).send(kindEntry, []byte("a secret card")))
	record := wire.Bytes()

	root := end(bytes.NewBuffer(slices.Repeat(record, 2)), "salt", rootLabel, rankLabel)
	k, message, err := root.receive()
	require.NoError(t, err)
	assert.Equal(t, kindEntry, k)
	assert.Equal(t, "a secret card", string(message))
	_, _, err = root.receive()
	assert.ErrorIs(t, err, errTampered, "repeated")

	_, _, err = end(bytes.NewBuffer(record), "salt", rankLabel, rootLabel).receive()
	assert.ErrorIs(t, err, errTampered, "reflected")
	_, _, err = end(bytes.NewBuffer(record), "other", rootLabel, rankLabel).receive()
	assert.ErrorIs(t, err, errTampered, "from another connection")
	for at := range record {
		altered := slices.Clone(record)
		altered[at] ^= 1
		_, _, err = end(bytes.NewBuffer(altered), "salt", rootLabel, rankLabel).receive()
		assert.Error(t, err, "byte %d altered", at)
	}
	_, _, err = end(bytes.NewBufferString("\x01\x01\xff\xff\xff\xff"), "salt", rootLabel, rankLabel).receive()
	assert.ErrorContains(t, err, "claims 4294967295 bytes")
}
