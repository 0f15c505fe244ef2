package bootstrap

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/golden"
)

func TestRanks(t *testing.T) {
	unsorted := []int{9, 3, 5, 6, 7, 8, 3}
	assert.Equal(t, "ranks 3, 5-9", nameRanks(unsorted))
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
	whole := Entry{Rank: 1, Size: 2, Payload: []byte("card"), Settings: map[string]string{"a": "1", "b": ""}}.encode()
	for n := range len(whole) + 1 {
		f.Add(whole[:n])
	}
	f.Add((&failure{reason: "why", awaited: "rank 1"}).encode())
	f.Add(encodeTable([][]byte{{1}, {}, {2, 3}})[0])
	f.Add([]byte{byte(kindConfirm), 0, 0, 0, 0})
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
		if payloads, err := decodeTable(nil, b, 8); err == nil {
			assert.LessOrEqual(t, len(payloads), 8)
			assert.True(t, bytes.Equal(b, bytes.Join(encodeTable(payloads), nil)))
		}
		conn := golden.NewScript(b)
		ch := &channel{conn: conn}
		if k, message, err := ch.receive(); err == nil {
			require.NoError(t, ch.send(k, message))
			assert.True(t, bytes.HasPrefix(b, conn.Written.Bytes()))
		}
	})
}

func TestBadTables(t *testing.T) {
	for name, b := range map[string][]byte{
		"too many cards": encodeTable(make([][]byte, 3))[0],
		"long card":      appendString(nil, make([]byte, maxPayload+1)),
		"cut short":      {5, 0, 'a'},
	} {
		_, err := decodeTable(nil, b, 2)
		assert.ErrorIs(t, err, errMalformed, name)
	}
}

func TestOverlongMessageIsRefused(t *testing.T) {
	ch := &channel{conn: golden.NewScript([]byte("\x01\xff\xff\xff\xff"))}
	_, _, err := ch.receive()
	assert.ErrorContains(t, err, "claims 4294967295 bytes")
}
