package handshake

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRefusalsAreCountedAndFewHostsNamed(t *testing.T) {
	var s Server
	from := func(n int) net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, byte(n)), Port: 1000 + n} }
	s.refusals.add(from(1), io.EOF)
	assert.Empty(t, s.Refusals())

	s.refusals.add(from(1), &VersionError{})
	assert.False(t, s.RefusedSecret())
	for n := range 1000 {
		s.refusals.add(from(n/4), ErrSecret)
	}
	assert.True(t, s.RefusedSecret())
	assert.Equal(t, "1000 connections from 192.0.2.0, 192.0.2.1, 192.0.2.2, 192.0.2.3, 192.0.2.4, 192.0.2.5, 192.0.2.6, 192.0.2.7 and other hosts "+
		"for a wrong secret (see TAGWIRE_SECRET), and 1 connection from 192.0.2.1 for another version of tagwire", s.Refusals())
}
