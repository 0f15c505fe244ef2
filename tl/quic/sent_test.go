package quic

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// This holds quic-go to what a counter assumes: that it counts the bytes that it sends.
func TestCounterAgreesWithTheConnection(t *testing.T) {
	l := openLane(t)
	near, err := l.Dial(patient(t), l.listener.Addr().String())
	require.NoError(t, err)
	defer near.Close()
	far, err := l.listener.Accept()
	require.NoError(t, err)
	defer far.Close()

	for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
		p := ends[0].(*pipe)
		for _, size := range []int{1, 1200, 100_000, 1} {
			before := p.conn.quic.ConnectionStats().BytesSent
			_, err := p.Write(make([]byte, size))
			require.NoError(t, err)
			sent := p.conn.counter.bytes.Load()
			assert.Greater(t, sent, before+uint64(size))
			assert.LessOrEqual(t, sent, p.conn.quic.ConnectionStats().BytesSent)
			_, err = io.ReadFull(ends[1], make([]byte, size))
			require.NoError(t, err)
		}
	}
}
