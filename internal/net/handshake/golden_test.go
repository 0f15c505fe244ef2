package handshake

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/golden"
)

func TestGoldenHandshake(t *testing.T) {
	v := golden.Vectors(t, "handshake.hex")
	key := DeriveKey([]byte(golden.Secret))
	require.Equal(t, v["key"], key[:])
	dialer := Hello{ID: 0x0102030405060708, Liveness: 30 * time.Second, Purpose: "tcp"}
	acceptor := Hello{ID: 0x1112131415161718}
	const nonceAt = 35

	golden.WithNonce(v["dialer hello"][nonceAt:], func() {
		conn := golden.NewScript(v["acceptor hello"], v["verdict"])
		peer, err := initiate(conn, key, dialer, acceptor.ID)
		require.NoError(t, err)
		assert.Equal(t, acceptor, peer.Hello)
		assert.Equal(t, slices.Concat(v["dialer hello"], v["proof"]), conn.Written.Bytes())
	})
	golden.WithNonce(v["acceptor hello"][nonceAt:], func() {
		conn := golden.NewScript(v["dialer hello"], v["proof"])
		peer, err := respond(conn, key, acceptor, func() {})
		require.NoError(t, err)
		assert.Equal(t, dialer, peer.Hello)
		assert.Equal(t, slices.Concat(v["acceptor hello"], v["verdict"]), conn.Written.Bytes())
	})
	golden.WithNonce(v["acceptor hello"][nonceAt:], func() {
		conn := golden.NewScript(v["dialer hello"], v["proof"])
		_, err := respond(conn, Key{}, acceptor, func() {})
		require.ErrorIs(t, err, ErrSecret)
		assert.Equal(t, slices.Concat(v["acceptor hello"], v["refusal"]), conn.Written.Bytes())
	})
}

func TestVersion1IsRefusedByName(t *testing.T) {
	old := golden.Vectors(t, "handshake.hex")["version 1 hello"]
	_, dialing := initiate(golden.NewScript(old), Key{}, Hello{ID: 1}, 0)
	conn := golden.NewScript(old)
	_, accepting := respond(conn, Key{}, Hello{ID: 1}, func() {})
	for _, err := range []error{dialing, accepting} {
		assert.ErrorContains(t, err, "the peer speaks protocol version 1 and this side version 2")
	}
	assert.EqualValues(t, 2, conn.Written.Bytes()[0], "the old dialer must learn our version")
}
