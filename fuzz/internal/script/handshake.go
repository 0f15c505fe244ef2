package script

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/tagwire/tagwire/internal/net/secure"
)

// Version is the version of the protocol that this package speaks.
const Version = 2

// HelloPrefix is the length of the part of a hello that every version shares.
const HelloPrefix = 11

// A Hello opens the handshake.
type Hello struct {
	Newest, Oldest byte
	ID, Features   uint64
	Liveness       uint64 // in nanoseconds
	Purpose        string
	Extra          []byte
}

// Bytes returns the hello with fresh random bytes in it.
func (h Hello) Bytes() []byte {
	var nonce [32]byte
	rand.Read(nonce[:])
	rest := le.AppendUint64(le.AppendUint64(le.AppendUint64(nil, h.ID), h.Features), h.Liveness)
	rest = append(appendShort(append(rest, nonce[:]...), h.Purpose), h.Extra...)
	prefix := append(append([]byte{h.Newest}, "tagwire"...), h.Oldest)
	return append(le.AppendUint16(prefix, uint16(len(rest))), rest...)
}

// ReadHello returns the worker's hello, both as it came and parsed.
func (c *Conn) ReadHello() ([]byte, Hello) {
	c.tb.Helper()
	b := c.Read(HelloPrefix)
	require.Equal(c.tb, "tagwire", string(b[1:8]))
	b = append(b, c.Read(int(le.Uint16(b[9:])))...)
	require.Greater(c.tb, len(b), 67, "the length of the worker's hello")
	end := 68 + int(b[67])
	require.GreaterOrEqual(c.tb, len(b), end, "the length of the worker's hello")
	return b, Hello{
		Newest: b[0], Oldest: b[8],
		ID: le.Uint64(b[11:]), Features: le.Uint64(b[19:]), Liveness: le.Uint64(b[27:]),
		Purpose: string(b[68:end]), Extra: b[end:],
	}
}

func sign(key []byte, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(slices.Concat(parts...))
	return mac.Sum(nil)
}

// KeyOf returns the key of a worker that was given a secret.
func KeyOf(secret []byte) [32]byte { return [32]byte(sign([]byte("tagwire key"), secret)) }

// Proof returns the dialer's proof for its hello d and the acceptor's hello a.
func Proof(key [32]byte, d, a []byte) []byte {
	return append([]byte{Version}, sign(key[:], []byte("tagwire dialer"), d, a)...)
}

// Verdict returns the acceptor's answer to a proof that is right.
func Verdict(key [32]byte, d, a []byte) []byte {
	return append([]byte{Version, 1}, sign(key[:], []byte("tagwire acceptor"), d, a)...)
}

// Refusal returns the acceptor's answer to a proof that is wrong.
func Refusal() []byte { return append([]byte{Version}, make([]byte, 33)...) }

// Protect starts TLS if the dialer's hello d or the acceptor's hello a asks for it. It
// returns the key for the proofs on this connection, which TLS changes.
func (c *Conn) Protect(key [32]byte, d, a []byte) [32]byte {
	c.tb.Helper()
	session, ok := c.conn.(secure.Conn)
	if !ok {
		if (d[19]|a[19])&1 == 0 {
			return key
		}
		var err error
		session, err = secure.Start(c.conn, c.dialed)
		require.NoError(c.tb, err)
		c.conn, c.r = session, session
	}
	state := session.ConnectionState()
	binding, err := state.ExportKeyingMaterial("EXPORTER-tagwire", nil, 32)
	require.NoError(c.tb, err)
	return [32]byte(sign(key[:], []byte("tagwire session"), binding))
}

// Prove plays the dialer's part of the handshake, and returns the worker's hello.
func (c *Conn) Prove(to Address) Hello {
	c.tb.Helper()
	hello, accepted := c.tryProof(to, c.peer.Hello)
	require.True(c.tb, accepted, "the worker has refused the proof")
	return hello
}

func (c *Conn) tryProof(to Address, mine Hello) (theirs Hello, accepted bool) {
	c.tb.Helper()
	d := mine.Bytes()
	c.Write(d...)
	a, hello := c.ReadHello()
	require.Equal(c.tb, to.ID, hello.ID, "the ID in the worker's hello")
	key := c.Protect(to.Key, d, a)
	c.Write(Proof(key, d, a)...)
	verdict := c.Read(34)
	require.Contains(c.tb, [][]byte{Verdict(key, d, a), Refusal()}, verdict, "the verdict")
	return hello, verdict[1] == 1
}

// Challenge plays the acceptor's part up to the verdict. It returns that, unsent,
// and the worker's hello.
func (c *Conn) Challenge() ([]byte, Hello) {
	c.tb.Helper()
	d, hello := c.ReadHello()
	mine := c.peer.Hello
	mine.Purpose = ""
	a := mine.Bytes()
	c.Write(a...)
	key := c.peer.Key
	c.resuming = hello.Features&Resuming != 0
	if c.resuming {
		key = c.peer.Introduction.SessionKey(key)
	}
	key = c.Protect(key, d, a)
	require.Equal(c.tb, Proof(key, d, a), c.Read(33), "the proof")
	return Verdict(key, d, a), hello
}

// The votes of wire-up.
const (
	VoteYes byte = iota + 1
	VoteBusy
	VoteClosed
	VoteNoLane
	VoteGivenUp
)

// Vote plays wire-up with the worker that has the given ID. It returns the worker's
// vote, or 0 if that was not due.
func (c *Conn) Vote(worker uint64, mine byte) (theirs byte) {
	c.tb.Helper()
	if c.dialed {
		c.Write(0) // no lane was passed over
	} else {
		for range 2 * int(c.u8()) {
			c.short()
		}
	}
	if c.peer.Hello.Features&Reconnects != 0 && !c.resuming {
		c.introduce()
	}
	if c.peer.Hello.ID < worker {
		c.Write(mine)
		if mine != VoteYes {
			return 0
		}
		return c.u8()
	}
	theirs = c.u8()
	if theirs == VoteYes {
		c.Write(mine)
	}
	return theirs
}
