package quic

import (
	"errors"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/tl"
)

// A socket wraps the UDP socket that quic-go uses. It stops quic-go from logging, keeps the
// traffic class, counts the bytes sent, and hides temporary errors of routing.
type socket struct {
	*net.UDPConn
	class byte
	sized bool // quic-go has asked for both of its buffers

	// dialing is set until a dialer's connection is made. Meanwhile a failure to send
	// is reported, so that the worker can go on to another address.
	dialing atomic.Bool

	sent    counters
	retries retryLimit // nil unless the socket is a listener's
}

// withDefaults lets the lane work, on loopback, when no worker has opened it.
func withDefaults(c tl.Config) tl.Config {
	if c.ListenUDP == nil {
		c.ListenUDP = func() (*net.UDPConn, error) { return net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}) }
	}
	if c.OpenUDP == nil {
		c.OpenUDP = func(netip.AddrPort) (*net.UDPConn, error) { return c.ListenUDP() }
	}
	return c
}

func (l *lane) newTransport(conn *net.UDPConn) *quic.Transport {
	return &quic.Transport{Conn: &socket{UDPConn: conn, class: byte(l.config.TrafficClass)}}
}

func socketOf(t *quic.Transport) *socket { return t.Conn.(*socket) }

func countersOf(t *quic.Transport) *counters { return &socketOf(t).sent }

func closeTransport(t *quic.Transport) error { return errors.Join(t.Close(), t.Conn.Close()) }

// SyscallConn hides the descriptor while quic-go sizes the buffers. Given it, quic-go
// would check the sizes, and write to the standard logger if the system caps them.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	if !s.sized {
		return nil, errors.ErrUnsupported
	}
	return s.UDPConn.SyscallConn()
}

func (s *socket) SetReadBuffer(size int) error {
	enlarge(s.UDPConn.SetReadBuffer, size)
	exceedReadCap(s.UDPConn, size)
	return nil
}

func (s *socket) SetWriteBuffer(size int) error {
	enlarge(s.UDPConn.SetWriteBuffer, size)
	s.sized = true
	return nil
}

// enlarge takes what it can get. Linux trims a size that is too large, but others refuse it.
func enlarge(set func(int) error, size int) {
	for size > 64<<10 && set(size) != nil {
		size /= 2
	}
}

// WriteMsgUDP puts the class back into packets whose ECN mark would replace it.
func (s *socket) WriteMsgUDP(b, oob []byte, to *net.UDPAddr) (n, oobn int, err error) {
	if s.class != 0 {
		addClass(oob, s.class)
	}
	clearInterface(oob)
	s.retries.noteSent(b)
	defer s.sent.count(to, len(b)) // to quic-go, a packet that fails is sent and lost
	n, oobn, err = s.UDPConn.WriteMsgUDP(b, oob, to)
	if err != nil && s.countsAsLoss(err) {
		return len(b), len(oob), nil
	}
	return n, oobn, err
}

func (s *socket) WriteTo(b []byte, to net.Addr) (int, error) {
	s.retries.noteSent(b)
	defer s.sent.count(to, len(b))
	n, err := s.UDPConn.WriteTo(b, to)
	if err != nil && s.countsAsLoss(err) {
		return len(b), nil
	}
	return n, err
}

// countsAsLoss reports whether a failure to send is to be hidden from quic-go, which
// would end the connection. The system refuses packets while a route, an address or
// buffer space is missing, or a firewall is in the way, and all of those may pass. QUIC
// sends lost packets again, and the worker's liveness limit bounds how long it tries.
//
// quic-go must see EIO, on which it stops sending packets in batches.
func (s *socket) countsAsLoss(err error) bool {
	errno, fromSystem := errors.AsType[syscall.Errno](err)
	return fromSystem && errno != syscall.EIO && !s.dialing.Load()
}
