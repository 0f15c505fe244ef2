package quic

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/test/testenv"
)

// firstPacket returns the packet with which l begins a dial, and the socket that caught it.
func firstPacket(t *testing.T, l *lane) ([]byte, *net.UDPConn) {
	udp, err := l.config.ListenUDP()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, udp.Close()) })
	require.NoError(t, udp.SetDeadline(time.Now().Add(testenv.Patience)))

	ctx, cancel := context.WithCancel(t.Context())
	var dialing sync.WaitGroup
	defer dialing.Wait()
	defer cancel()
	dialing.Go(func() { _, _ = l.Dial(ctx, udp.LocalAddr().String()) })
	for packet := make([]byte, 1500); ; {
		n, err := udp.Read(packet)
		require.NoError(t, err)
		if n > 1 { // a probe has one byte
			return packet[:n], udp
		}
	}
}

func TestEveryDialerOfABurstGetsItsRetry(t *testing.T) {
	const burst = 64 // fits the smallest usual socket buffer
	l := openLane(t)
	l.listener.pending.Store(maxUnverified)
	packet, udp := firstPacket(t, l)
	for range burst {
		_, err := udp.WriteTo(packet, l.listener.Addr())
		require.NoError(t, err)
	}
	for retries := 0; retries < burst; {
		n, err := udp.Read(packet)
		require.NoError(t, err, "after %d Retry packets", retries)
		if isRetry(packet[:n]) {
			retries++
		}
	}
}

func TestACrowdOfDialersIsAccepted(t *testing.T) {
	const crowd = 200
	l, ctx := openLane(t), patient(t)
	defer context.AfterFunc(ctx, l.listener.shut)()
	var dialers sync.WaitGroup
	defer dialers.Wait()
	for range crowd {
		dialers.Go(func() {
			conn, err := l.Dial(ctx, l.listener.Addr().String())
			if assert.NoError(t, err) {
				defer conn.Close()
				_, err = conn.Read(make([]byte, 1))
				assert.ErrorIs(t, err, io.EOF)
			}
		})
	}
	for range crowd {
		conn, err := l.listener.Accept()
		require.NoError(t, err)
		conn.Close()
	}
}

// A listener whose queue of new connections is full refuses one after its TLS handshake.
func TestALateRefusalIsTemporary(t *testing.T) {
	p := pipe{conn: new(conn)}
	refusal := &quic.TransportError{Remote: true, ErrorCode: quic.ConnectionRefused}
	assert.ErrorIs(t, p.explain(refusal, io.EOF), errRefused)
}
