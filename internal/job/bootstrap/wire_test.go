package bootstrap

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/handshake"
	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

const (
	helloLen   = 68 + len(purpose)
	featuresAt = 19 // in a hello
)

// recordNext passes the next connection of l on to a location. It returns a function that
// waits for that to end, and returns what each side sent. edit may change the hellos.
func recordNext(t *testing.T, l net.Listener, to tcpnet.Location, edit func(hello []byte)) func() [2][]byte {
	near, err := l.Accept()
	require.NoError(t, err)
	far, err := net.Dial("tcp", to.Candidates()[0])
	require.NoError(t, err)
	var wg sync.WaitGroup
	var sent [2]bytes.Buffer
	ends := [2]net.Conn{near, far}
	for i := range ends {
		wg.Go(func() {
			defer ends[1-i].Close()
			from, hello := io.TeeReader(ends[i], &sent[i]), make([]byte, helloLen)
			if _, err := io.ReadFull(from, hello); err == nil {
				edit(hello)
				_, _ = io.Copy(ends[1-i], io.MultiReader(bytes.NewReader(hello), from))
			}
		})
	}
	return func() [2][]byte {
		wg.Wait()
		return [2][]byte{sent[0].Bytes(), sent[1].Bytes()}
	}
}

// assertOnlyTLS checks that each side sent a hello that is the same in every job but
// for its nonce, and then nothing but TLS 1.3, whose keys do not follow from the secret.
// So the proofs of the secret are not there to try guesses against.
func assertOnlyTLS(t *testing.T, recording [2][]byte) {
	const changeCipherSpec, handshakeRecord, encrypted = 20, 22, 23
	for _, wire := range recording {
		require.Greater(t, len(wire), helloLen)
		assert.Equal(t, slices.Concat(make([]byte, 8), []byte{byte(handshake.Encrypt)}, make([]byte, 15)), wire[11:35])
		assert.NotContains(t, string(wire), "telltale")
		var types []byte
		for rest := wire[helloLen:]; len(rest) > 0; {
			require.GreaterOrEqual(t, len(rest), 5)
			n := 5 + int(binary.BigEndian.Uint16(rest[3:]))
			require.GreaterOrEqual(t, len(rest), n, "this is no TLS record")
			types, rest = append(types, rest[0]), rest[n:]
		}
		require.Greater(t, len(types), 2)
		assert.Equal(t, append([]byte{handshakeRecord, changeCipherSpec}, bytes.Repeat([]byte{encrypted}, len(types)-2)...), types)
	}
}

func TestRecordingGivesNothingAway(t *testing.T) {
	t.Setenv("TAGWIRE_ENCRYPT", "off")
	untouched := func([]byte) {}
	e := Entry{Size: 1, Payload: []byte("a telltale card"), Settings: map[string]string{"a telltale term": ""}}

	t.Run("root", func(t *testing.T) {
		root, proxy := startRoot(t.Context(), t), listen(t)
		joined := start(t.Context(), RootInfo{Key: root.Info().Key, Where: tcpnet.Locate(proxy)}, e)
		for range 3 { // as a crowded root does; the rank tries again
			conn, err := proxy.Accept()
			require.NoError(t, err)
			conn.Close()
		}
		recording := recordNext(t, proxy, root.Info().Where, untouched)
		assert.Equal(t, outcome{payloads: [][]byte{e.Payload}}, await(t, joined))
		assertOnlyTLS(t, recording())
	})

	t.Run("relay", func(t *testing.T) {
		key, proxy := handshake.RandomKey(), listen(t)
		r := startRelay(Target{Key: key, Loopback: true}, entry(0, fanout+1))
		r.repeat(kindTable, []byte("a telltale table"))
		heard := make(chan string, 1)
		go func() {
			var message []byte
			ch, err := attach(t.Context(), RootInfo{Key: key, Where: tcpnet.Locate(proxy)}.Target(), e)
			if assert.NoError(t, err) {
				_, message, _ = ch.receive()
				ch.conn.Close()
			}
			heard <- string(message)
		}()
		recording := recordNext(t, proxy, r.where, untouched)
		assert.Equal(t, "a telltale table", await(t, heard))
		wire := recording()
		r.finish(nil)
		assertOnlyTLS(t, wire)
	})

	t.Run("monitor", func(t *testing.T) {
		proxy := listen(t)
		info := RootInfo{Key: handshake.RandomKey(), Where: tcpnet.Locate(proxy), Monitor: tcpnet.Locate(proxy).Port}
		m, err := NewMonitor(info.Key, 1)
		require.NoError(t, err)
		defer m.Close()
		heard := make(chan string, 1)
		go func() {
			conn, err := DialMonitor(t.Context(), info, 0, tcpnet.Network{}, func() []byte { return []byte("a telltale answer") })
			if assert.NoError(t, err) {
				heard <- string(m.Ask(t.Context())[0].Body)
				conn.Leave()
			}
		}()
		recording := recordNext(t, proxy, tcpnet.Location{Port: m.Port(), Addrs: info.Where.Addrs}, untouched)
		assert.Equal(t, "a telltale answer", await(t, heard))
		assertOnlyTLS(t, recording())
	})
}

func TestHellosThatLoseTheirTLSBitDoNotDowngrade(t *testing.T) {
	root, proxy := startRoot(t.Context(), t), listen(t)
	joined := start(t.Context(), RootInfo{Key: root.Info().Key, Where: tcpnet.Locate(proxy)}, entry(0, 1))
	recording := recordNext(t, proxy, root.Info().Where, func(hello []byte) { hello[featuresAt] &^= byte(handshake.Encrypt) })
	assert.ErrorIs(t, await(t, joined).err, handshake.ErrSecret)
	assertOnlyTLS(t, recording())
	assert.False(t, root.job.settled.happened())
}

func TestCutAfterTheTableIsNoStart(t *testing.T) {
	l := listen(t)
	info := RootInfo{Key: handshake.RandomKey(), Where: tcpnet.Locate(l)}
	defer handshake.Serve(l, info.Key, hello(0), nil, func(ctx context.Context, conn net.Conn, _ handshake.Hello) {
		defer conn.Close()
		g, err := readEntry(ctx, conn)
		if assert.NoError(t, err) && assert.NoError(t, g.send(kindTable, encodeTable([][]byte{g.entry.Payload})[0])) {
			_, _, _ = g.receive() // the confirmation
		}
	}).Close()
	assert.ErrorContains(t, await(t, start(t.Context(), info, entry(0, 1))).err, "lost the job's root")
}

// firstReleaseHello is what the ranks and the root of the first release say.
var firstReleaseHello = slices.Concat([]byte("\x01tagwire\x01\x42\x00"), make([]byte, 56), []byte("\x09bootstrap"))

func TestFirstReleaseIsRefusedWithBothVersions(t *testing.T) {
	conn, err := net.Dial("tcp", startRoot(t.Context(), t).Info().Where.Candidates()[0])
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(firstReleaseHello)
	require.NoError(t, err)
	answer, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Len(t, answer, helloLen)
	assert.Greater(t, answer[8], firstReleaseHello[0], "the oldest version that the root speaks")

	oldRoot := answering(t, firstReleaseHello)
	want := fmt.Sprint("protocol version 1 and this side version ", handshake.Version)
	assert.ErrorContains(t, await(t, start(t.Context(), RootInfo{Where: tcpnet.Locate(oldRoot)}, entry(0, 1))).err, want)
}

// answering returns a listener that writes text to every connection, and then reads it to its end.
func answering(t *testing.T, text []byte) net.Listener {
	l := listen(t)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			_, _ = conn.Write(text)
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}()
	return l
}
