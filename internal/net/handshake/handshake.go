package handshake

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/tagwire/tagwire/internal/sys/nofork"
)

// The two messages that follow the hellos:
//
//	proof    1  the version in use
//	        32  HMAC-SHA256(key, "tagwire dialer" | dialer's hello | acceptor's hello)
//
//	verdict  1  the version in use
//	         1  1 if the proof was right, else 0
//	        32  HMAC-SHA256(key, "tagwire acceptor" | the same), or zeros after a 0
const (
	proofLen   = 1 + sha256.Size
	verdictLen = 2 + sha256.Size

	dialerLabel   = "tagwire dialer"
	acceptorLabel = "tagwire acceptor"

	refused  = 0
	accepted = 1
)

// Initiate runs the dialer's side of the handshake. The acceptor's ID must be want, unless
// that is 0. The caller closes conn after an error.
func Initiate(ctx context.Context, conn net.Conn, key Key, own Hello, want uint64) (Result, error) {
	nofork.Mark(conn)
	release := Bind(ctx, conn)
	peer, err := initiate(conn, key, own, want)
	return peer, explain(err, release())
}

// Respond runs the acceptor's side of the handshake. The caller closes conn after an error.
func Respond(ctx context.Context, conn net.Conn, key Key, own Hello) (Result, error) {
	release := Bind(ctx, conn)
	peer, err := respond(conn, key, own, func() {})
	return peer, explain(err, release())
}

// explain returns the error of a handshake, given the cause of its interruption, if any. A
// handshake that has succeeded returns nil even if it was interrupted.
func explain(err, interruption error) error {
	switch {
	case err == nil:
		return nil
	case interruption != nil && errors.Is(err, errStalled):
		return fmt.Errorf("%w: %w", err, interruption)
	case interruption != nil:
		return fmt.Errorf("the handshake did not finish: %w", interruption)
	case Transient(err):
		return fmt.Errorf("the peer hung up during the handshake: %w", err)
	}
	return err
}

func initiate(conn net.Conn, key Key, own Hello, want uint64) (Result, error) {
	own.Features = own.featuresOn(conn)
	ours, err := own.encode()
	if err != nil {
		return Result{}, err
	}
	if _, err := conn.Write(ours); err != nil {
		return Result{}, err
	}
	theirs, err := readHello(conn)
	if err != nil {
		return Result{}, err
	}
	if bytes.Equal(theirs, ours) {
		return Result{}, fmt.Errorf("%w: it echoes what it is sent", ErrForeign)
	}
	peer, err := theirs.decode()
	if err != nil {
		return Result{}, err
	}
	if want != 0 && peer.ID != want {
		return Result{}, fmt.Errorf("%w: it is %016x, not %016x", ErrIdentity, peer.ID, want)
	}
	conn, key, err = protect(conn, key, own.Features|peer.Features, true)
	if err != nil {
		return Result{}, err
	}

	if _, err := conn.Write(prove([]byte{Version}, key, dialerLabel, ours, theirs)); err != nil {
		return Result{}, err
	}
	var verdict [verdictLen]byte
	if _, err := io.ReadFull(conn, verdict[:]); err != nil {
		return Result{}, err
	}
	if !hmac.Equal(verdict[:], prove([]byte{Version, accepted}, key, acceptorLabel, ours, theirs)) {
		return Result{}, ErrSecret
	}
	return Result{peer, conn}, nil
}

// respond calls proven once it knows that the dialer has the key, and before
// the dialer can learn that it has been accepted.
func respond(conn net.Conn, keys Keyring, own Hello, proven func()) (Result, error) {
	own.Features = own.featuresOn(conn)
	ours, err := own.encode()
	if err != nil {
		return Result{}, err
	}
	theirs, err := readHello(conn)
	if err != nil {
		return Result{}, err
	}
	peer, err := theirs.decode()
	if _, skew := errors.AsType[*VersionError](err); skew {
		_, _ = conn.Write(ours) // so that the dialer too can name both versions
	}
	if err != nil {
		return Result{}, err
	}
	if _, err := conn.Write(ours); err != nil {
		return Result{}, err
	}
	conn, key, err := protect(conn, keys.KeyFor(peer), own.Features|peer.Features, false)
	if err != nil {
		return Result{}, err
	}

	var proof [proofLen]byte
	if _, err := io.ReadFull(conn, proof[:]); err != nil {
		return Result{}, err
	}
	if !hmac.Equal(proof[:], prove([]byte{Version}, key, dialerLabel, theirs, ours)) {
		verdict := [verdictLen]byte{Version, refused}
		_, _ = conn.Write(verdict[:]) // only improves the dialer's error
		if peer.Features&Resuming != 0 {
			return Result{}, errNoSession
		}
		return Result{}, ErrSecret
	}
	proven()
	if _, err := conn.Write(prove([]byte{Version, accepted}, key, acceptorLabel, theirs, ours)); err != nil {
		return Result{}, err
	}
	return Result{peer, conn}, nil
}

// prove appends to b the proof of the side that label names.
func prove(b []byte, key Key, label string, dialer, acceptor rawHello) []byte {
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(label))
	mac.Write(dialer)
	mac.Write(acceptor)
	return mac.Sum(b)
}
