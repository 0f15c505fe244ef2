package quic

import (
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/quic-go/quic-go"

	"github.com/tagwire/tagwire/tl"
)

// A socket is a UDP socket that keeps quic-go quiet, keeps its traffic class, and
// counts what it sends.
type socket struct {
	*net.UDPConn
	class byte
	sized bool // quic-go has asked for both of its buffers

	sent tallies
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

func talliesOf(t *quic.Transport) *tallies { return &t.Conn.(*socket).sent }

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
	defer s.sent.count(to, len(b)) // to quic-go, a packet that fails is sent and lost
	return s.UDPConn.WriteMsgUDP(b, oob, to)
}

func (s *socket) WriteTo(b []byte, to net.Addr) (int, error) {
	defer s.sent.count(to, len(b))
	return s.UDPConn.WriteTo(b, to)
}
