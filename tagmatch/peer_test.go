package tagmatch

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPeerIDNumber(t *testing.T) {
	assert.Zero(t, PeerIDFrom(0))
	assert.Equal(t, uint64(1<<63|5), PeerIDFrom(1<<63|5).Uint64())
}

func TestPeerIDText(t *testing.T) {
	p := PeerIDFrom(0xabc)
	text, err := json.Marshal(p)
	require.NoError(t, err)
	assert.Equal(t, `"0000000000000abc"`, string(text))
	var back PeerID
	require.NoError(t, json.Unmarshal(text, &back))
	assert.Equal(t, p, back)

	for _, bad := range []string{"", "abc", "00000000000000abc", "0x00000000000abc", "+000000000000abc", "000000000000000g"} {
		assert.ErrorContains(t, back.UnmarshalText([]byte(bad)), "not 16 hexadecimal digits", bad)
		assert.Equal(t, p, back)
	}
}
