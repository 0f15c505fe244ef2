package handshake

import (
	"errors"
	"fmt"

	"github.com/tagwire/tagwire/internal/net/tcpnet"
)

var (
	// ErrSecret reports that the two sides hold different keys.
	ErrSecret = errors.New("wrong secret: check that both sides have the same TAGWIRE_SECRET, or that the address comes from this run")
	// ErrIdentity reports that the acceptor is not the one that the dialer wanted.
	ErrIdentity = errors.New("a different worker answered")
	// ErrForeign reports that the other side speaks some other protocol.
	ErrForeign = errors.New("not a tagwire peer")

	errNoSession = errors.New("it wants to resume a session that has ended")
)

// A VersionError reports that two peers have no protocol version in common.
// It gives the newest that each speaks.
type VersionError struct {
	Ours, Theirs int
}

func (e *VersionError) Error() string {
	return fmt.Sprintf("the peer speaks protocol version %d and this side version %d: build both with the same release of tagwire",
		e.Theirs, e.Ours)
}

// Transient reports whether err says that the connection was cut during the
// handshake. A crowded [Server] does that, so another try is worthwhile.
func Transient(err error) bool { return tcpnet.Cut(err) }
