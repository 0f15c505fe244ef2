package handshake

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	testSecret    = []byte("correct horse battery staple")
	testKey       = DeriveKey(testSecret)
	dialerHello   = Hello{ID: 0xd1, Features: 1<<63 | 4, Liveness: 30 * time.Second, Purpose: "tcp"}
	acceptorHello = Hello{ID: 0xac, Features: 2, Liveness: time.Minute}
)

// A side is one end of a connection, which records what it writes.
type side struct {
	net.Conn
	wrote bytes.Buffer
	peer  Result
	err   error
}

func (s *side) Write(b []byte) (int, error) {
	n, err := s.Conn.Write(b)
	s.wrote.Write(b[:n])
	return n, err
}

// play runs two parts against each other. Each hangs up when it is done.
func play(dial, accept func(*side)) (dialer, acceptor *side) {
	a, b := net.Pipe()
	dialer, acceptor = &side{Conn: a}, &side{Conn: b}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer b.Close()
		accept(acceptor)
	}()
	dial(dialer)
	a.Close()
	<-done
	return dialer, acceptor
}

func initiating(key Key, want uint64) func(*side) {
	return func(s *side) { s.peer, s.err = Initiate(context.Background(), s, key, dialerHello, want) }
}

func responding(key Key) func(*side) {
	return func(s *side) { s.peer, s.err = Respond(context.Background(), s, key, acceptorHello) }
}

// saying sends b, whatever it hears.
func saying(b []byte) func(*side) {
	return func(s *side) {
		go func() { _, _ = io.Copy(io.Discard, s.Conn) }()
		_, s.err = s.Write(b)
	}
}

// futureHello returns the hello of a peer that speaks versions oldest to newest.
func futureHello(newest, oldest byte, body []byte) rawHello {
	b := append(append([]byte{newest}, "tagwire"...), oldest)
	return append(binary.LittleEndian.AppendUint16(b, uint16(len(body))), body...)
}

func mustEncode(t *testing.T, h Hello) rawHello {
	raw, err := h.encode()
	require.NoError(t, err)
	return raw
}

func TestBothSidesLearnTheOther(t *testing.T) {
	for _, want := range []uint64{0, acceptorHello.ID} {
		d, a := play(initiating(testKey, want), responding(testKey))
		require.NoError(t, d.err)
		require.NoError(t, a.err)
		assert.Equal(t, acceptorHello, d.peer.Hello)
		assert.Equal(t, dialerHello, a.peer.Hello)
	}
}

func TestSecretStaysOffTheWire(t *testing.T) {
	d, a := play(initiating(testKey, 0), responding(testKey))
	require.NoError(t, d.err)
	wire := d.wrote.String() + a.wrote.String()
	for _, secret := range [][]byte{testSecret, testKey[:]} {
		for i := range len(secret) - 7 {
			assert.NotContains(t, wire, string(secret[i:i+8]))
		}
	}
}

func TestStrangerGetsNoProof(t *testing.T) {
	d, a := play(initiating(RandomKey(), 0), responding(testKey))
	require.ErrorIs(t, d.err, ErrSecret)
	require.ErrorIs(t, a.err, ErrSecret)
	assert.False(t, Transient(d.err))
	assert.Equal(t, append([]byte{Version}, make([]byte, 33)...), a.wrote.Bytes()[len(mustEncode(t, acceptorHello)):])
}

func TestWrongWorkerGetsNoProof(t *testing.T) {
	d, a := play(initiating(testKey, 0xbeef), responding(testKey))
	require.ErrorIs(t, d.err, ErrIdentity)
	assert.ErrorContains(t, d.err, "it is 00000000000000ac, not 000000000000beef")
	assert.Len(t, d.wrote.Bytes(), len(mustEncode(t, dialerHello)))
	assert.True(t, Transient(a.err))
}

func TestReplayFails(t *testing.T) {
	d, a := play(initiating(testKey, 0), responding(testKey))
	require.NoError(t, d.err)

	_, victim := play(saying(d.wrote.Bytes()), responding(testKey))
	assert.ErrorIs(t, victim.err, ErrSecret)
	victim, _ = play(initiating(testKey, 0), saying(a.wrote.Bytes()))
	assert.ErrorIs(t, victim.err, ErrSecret)
}

func TestReflectedProofFails(t *testing.T) {
	hello := mustEncode(t, acceptorHello)
	d, _ := play(initiating(testKey, 0), func(s *side) {
		_, _ = readHello(s)
		_, _ = s.Write(hello)
		proof := make([]byte, proofLen)
		_, _ = io.ReadFull(s, proof)
		_, _ = s.Write(append([]byte{Version, accepted}, proof[1:]...))
	})
	assert.ErrorIs(t, d.err, ErrSecret)
}

// A flipper inverts one bit of what it writes.
type flipper struct {
	net.Conn
	at int
}

func (f *flipper) Write(b []byte) (int, error) {
	b = slices.Clone(b)
	if f.at >= 0 && f.at < len(b) {
		b[f.at] ^= 2
	}
	f.at -= len(b)
	return f.Conn.Write(b)
}

func TestEveryByteIsProved(t *testing.T) {
	d, a := play(initiating(testKey, 0), responding(testKey))
	flipping := func(at int, part func(*side)) func(*side) {
		return func(s *side) {
			s.Conn = &flipper{s.Conn, at}
			_ = s.SetDeadline(time.Now().Add(time.Second)) // a longer length leaves both sides waiting
			part(s)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		for at := range d.wrote.Len() {
			_, victim := play(flipping(at, initiating(testKey, 0)), responding(testKey))
			assert.Error(t, victim.err, "dialer's byte %d", at)
		}
		for at := range a.wrote.Len() {
			victim, _ := play(initiating(testKey, 0), flipping(at, responding(testKey)))
			assert.Error(t, victim.err, "acceptor's byte %d", at)
		}
	})
}

func TestVersionSkewIsNamedOnBothSides(t *testing.T) {
	future := futureHello(7, 3, []byte("a body of another shape"))
	check := func(err error) {
		skew, ok := errors.AsType[*VersionError](err)
		require.True(t, ok, "got %v", err)
		assert.Equal(t, VersionError{Ours: 2, Theirs: 7}, *skew)
		assert.ErrorContains(t, err, "version 7 and this side version 2")
	}

	var heard rawHello
	_, a := play(func(s *side) {
		_, _ = s.Write(future)
		heard, _ = readHello(s)
	}, responding(testKey))
	check(a.err)
	require.NotEmpty(t, heard)
	assert.EqualValues(t, 2, heard[0], "the newer dialer must learn our version")

	d, _ := play(initiating(testKey, 0), saying(future))
	check(d.err)
}

func TestNewerPeerThatSpeaksOurVersion(t *testing.T) {
	future := futureHello(2, 1, append(mustEncode(t, dialerHello)[prefixLen:], "new fields"...))

	_, a := play(func(s *side) {
		_, _ = s.Write(future)
		theirs, _ := readHello(s)
		_, _ = s.Write(prove([]byte{Version}, testKey, dialerLabel, future, theirs))
		_, _ = io.ReadFull(s, make([]byte, verdictLen))
	}, responding(testKey))
	require.NoError(t, a.err)
	assert.Equal(t, dialerHello, a.peer.Hello)

	d, _ := play(initiating(testKey, 0), func(s *side) {
		theirs, _ := readHello(s)
		_, _ = s.Write(future)
		_, _ = io.ReadFull(s, make([]byte, proofLen))
		_, _ = s.Write(prove([]byte{Version, accepted}, testKey, acceptorLabel, theirs, future))
	})
	require.NoError(t, d.err)
	assert.Equal(t, dialerHello, d.peer.Hello)
}

func TestForeignPeers(t *testing.T) {
	longPurpose := make([]byte, fixedLen+40)
	longPurpose[fixedLen-1] = 33
	for name, b := range map[string][]byte{
		"http":         []byte("HTTP/1.1 400 Bad Request\r\n\r\n"),
		"huge length":  []byte("\x01tagwire\x01\xff\xff"),
		"short body":   futureHello(Version, Version, make([]byte, fixedLen-1)),
		"long purpose": futureHello(Version, Version, longPurpose),
	} {
		_, a := play(saying(b), responding(testKey))
		assert.ErrorIs(t, a.err, ErrForeign, name)
		d, _ := play(initiating(testKey, 0), func(s *side) {
			_, _ = readHello(s)
			_, _ = s.Write(b)
		})
		assert.ErrorIs(t, d.err, ErrForeign, name)
	}

	_, a := play(saying([]byte("hi\n")), responding(testKey))
	assert.ErrorIs(t, a.err, ErrForeign, "less than a prefix")
	d, _ := play(initiating(testKey, 0), func(s *side) { _, _ = io.Copy(s, s) })
	assert.ErrorIs(t, d.err, ErrForeign, "echo")
}

func TestHelloLayout(t *testing.T) {
	raw := mustEncode(t, dialerHello)
	clear(raw[prefixLen+24:][:nonceLen])
	assert.Equal(t, "02"+"74616777697265"+"02"+"3c00"+"d100000000000000"+"0400000000000080"+"00ac23fc06000000"+
		strings.Repeat("00", 32)+"03"+"746370", hex.EncodeToString(raw))
}

func TestBadOwnHello(t *testing.T) {
	conn, _ := net.Pipe()
	_, err := Initiate(t.Context(), conn, testKey, Hello{Purpose: strings.Repeat("x", 33)}, 0)
	assert.ErrorContains(t, err, "longer than 32 bytes")
	_, err = Respond(t.Context(), conn, testKey, Hello{Liveness: -1})
	assert.ErrorContains(t, err, "negative")
}

func TestContextInterruptsAndLeavesNoDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, other := net.Pipe()
		cause := errors.New("enough")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, cause)
		defer cancel()
		_, err := Respond(ctx, conn, testKey, acceptorHello)
		require.ErrorIs(t, err, cause)
		assert.False(t, Transient(err))

		_, err = Initiate(ctx, conn, testKey, dialerHello, 0)
		require.ErrorIs(t, err, cause, "with a context that has ended already")

		go func() { _, _ = other.Write([]byte{1}) }()
		_, err = conn.Read(make([]byte, 1))
		assert.NoError(t, err)
	})
}

func TestReleaseDetachesTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, other := net.Pipe()
		ctx, cancel := context.WithCancel(t.Context())
		release := Bind(ctx, conn)
		require.NoError(t, release())
		cancel()
		synctest.Wait()
		require.NoError(t, release())

		go func() { _, _ = other.Write([]byte{1}) }()
		_, err := conn.Read(make([]byte, 1))
		assert.NoError(t, err)
	})
}

func TestKeys(t *testing.T) {
	assert.Equal(t, testKey, DeriveKey(testSecret))
	assert.NotEqual(t, testKey, DeriveKey(testSecret[1:]))
	assert.NotEqual(t, RandomKey(), RandomKey())

	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%x", "%d", "%q"} {
		assert.Equal(t, hiddenKey, fmt.Sprintf(verb, testKey), verb)
	}
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "key", testKey)
	assert.Contains(t, out.String(), `"key":"Key(hidden)"`)
}

func FuzzHello(f *testing.F) {
	seed, err := dialerHello.encode()
	require.NoError(f, err)
	f.Add([]byte(seed))
	f.Add([]byte(futureHello(2, 2, nil)))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := bytes.NewReader(b)
		raw, err := readHello(r)
		if err != nil {
			return
		}
		assert.Equal(t, len(b)-len(raw), r.Len(), "read past the hello")
		if h, err := raw.decode(); err == nil {
			again, err := mustEncode(t, h).decode()
			require.NoError(t, err)
			assert.Equal(t, h, again)
		}
	})
}

func TestBackwardVersionsAreNotSkew(t *testing.T) {
	_, err := futureHello(Version, Version+1, mustEncode(t, Hello{})[prefixLen:]).decode()
	require.ErrorIs(t, err, ErrForeign)
	assert.ErrorContains(t, err, "versions 3 to 2")
}
